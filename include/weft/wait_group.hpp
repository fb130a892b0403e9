#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <utility>

#include "weft/detail/closure.hpp"
#include "weft/detail/waiting.hpp"

namespace weft {

/// Waits for a number of jobs to finish.
///
///   weft::wait_group group;
///   for (auto& file : files) group.go([&] { compress(file); });
///   group.wait();
///
/// It may be used again, or destroyed, as soon as the last `wait` has returned.
class wait_group {
 public:
  constexpr wait_group() noexcept = default;
  wait_group(const wait_group&) = delete;
  wait_group& operator=(const wait_group&) = delete;

  /// Changes the count. Taking it below zero ends the process with a message.
  WEFT_API void add(std::ptrdiff_t change = 1) noexcept;
  void done() noexcept { add(-1); }

  /// As `weft::go`, and counts the goroutine until it has ended.
  template <typename Function, typename... Arguments>
  [[gnu::always_inline]] void go(Function&& function, Arguments&&... arguments) {
    detail::launch<false>(this, std::forward<Function>(function),
                          std::forward<Arguments>(arguments)...);
  }

  /// Blocks until the count is zero.
  WEFT_API void wait() noexcept;

  /// Whether `wait` would return at once.
  bool finished() const noexcept { return state_.load(std::memory_order_acquire) == 0; }

 private:
  friend struct wait_group_internals;

  /// Twice the count, plus one if there are waiters.
  std::atomic<std::int64_t> state_{0};
  detail::wait_queue queue_;
};

}  // namespace weft
