#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <limits>

#include "weft/detail/waiting.hpp"

namespace weft {

/// As std::counting_semaphore. Waiters are served in the order in which they came.
///
///   weft::semaphore connections(8);
///   connections.acquire(); query(); connections.release();
class semaphore {
 public:
  constexpr explicit semaphore(std::ptrdiff_t count) noexcept : count_(count) {
    if (count < 0) detail::fail("semaphore: negative count");
  }
  semaphore(const semaphore&) = delete;
  semaphore& operator=(const semaphore&) = delete;

  static constexpr std::ptrdiff_t max() noexcept {
    return std::numeric_limits<std::ptrdiff_t>::max();
  }

  void acquire() noexcept { acquire_by(detail::no_deadline); }
  bool try_acquire() noexcept { return acquire_by(0); }

  template <typename Count, typename Period>
  bool try_acquire_for(std::chrono::duration<Count, Period> timeout) {
    return acquire_by(detail::to_deadline(timeout));
  }
  template <typename Clock, typename Duration>
  bool try_acquire_until(std::chrono::time_point<Clock, Duration> deadline) {
    return acquire_by(detail::to_deadline(deadline));
  }

  WEFT_API void release(std::ptrdiff_t count = 1) noexcept;

 private:
  WEFT_API bool acquire_by(std::int64_t deadline) noexcept;

  detail::wait_queue queue_;
  std::ptrdiff_t count_;
};

}  // namespace weft
