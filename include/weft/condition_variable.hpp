#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <stop_token>
#include <utility>

#include "weft/detail/select_cases.hpp"
#include "weft/detail/waiting.hpp"

namespace weft {

/// As std::condition_variable_any: it takes any lock. It never wakes without a cause, and may be
/// destroyed as soon as its waiters have been notified.
///
///   std::unique_lock guard(lock);
///   changed.wait(guard, [&] { return !jobs.empty(); });
class condition_variable {
 public:
  constexpr condition_variable() noexcept = default;
  condition_variable(const condition_variable&) = delete;
  condition_variable& operator=(const condition_variable&) = delete;

  ~condition_variable() {
    if (may_give_up_.load(std::memory_order_acquire) != 0) wait_for_leavers();
  }

  void notify_one() noexcept { notify(false); }
  void notify_all() noexcept { notify(true); }

  template <typename Lock>
  void wait(Lock& lock) {
    wait_once(lock, detail::no_deadline);
  }
  template <typename Lock, typename Predicate>
  void wait(Lock& lock, Predicate ready) {
    wait_for_predicate(lock, ready, detail::no_deadline);
  }
  template <typename Lock, typename Predicate>
  bool wait(Lock& lock, const std::stop_token& token, Predicate ready) {
    return wait_for_predicate(lock, ready, detail::no_deadline, detail::stop_latch(token).get());
  }

  /// `limit` is a duration.
  template <typename Lock, typename Limit>
  std::cv_status wait_for(Lock& lock, Limit limit) {
    return wait_once(lock, detail::to_deadline(limit)) ? std::cv_status::no_timeout
                                                       : std::cv_status::timeout;
  }
  template <typename Lock, typename Limit, typename Predicate>
  bool wait_for(Lock& lock, Limit limit, Predicate ready) {
    return wait_for_predicate(lock, ready, detail::to_deadline(limit));
  }
  template <typename Lock, typename Limit, typename Predicate>
  bool wait_for(Lock& lock, const std::stop_token& token, Limit limit, Predicate ready) {
    return wait_for_predicate(lock, ready, detail::to_deadline(limit),
                              detail::stop_latch(token).get());
  }

  /// The same three, with a time point.
  template <typename Lock, typename... Arguments>
  auto wait_until(Lock& lock, Arguments&&... arguments) {
    return wait_for(lock, std::forward<Arguments>(arguments)...);
  }

 private:
  /// Whether it was notified.
  template <typename Lock>
  bool wait_once(Lock& lock, std::int64_t deadline, detail::latch* stop = nullptr) {
    const auto unlock = [](void* held) noexcept { static_cast<Lock*>(held)->unlock(); };
    const bool notified = unlock_and_wait(unlock, std::addressof(lock), deadline, stop);
    lock.lock();
    return notified;
  }

  template <typename Lock, typename Predicate>
  bool wait_for_predicate(Lock& lock, Predicate& ready, std::int64_t deadline,
                          detail::latch* stop = nullptr) {
    while (!ready()) {
      if (!wait_once(lock, deadline, stop)) return static_cast<bool>(ready());
    }
    return true;
  }

  WEFT_API bool unlock_and_wait(void (*unlock)(void*) noexcept, void* lock, std::int64_t deadline,
                                detail::latch* stop) noexcept;
  WEFT_API void notify(bool all) noexcept;
  WEFT_API void wait_for_leavers() noexcept;

  detail::wait_queue queue_;
  /// Waiters with a deadline or a token, which may yet come back to take themselves off the list.
  std::atomic<int> may_give_up_{0};
};

}  // namespace weft
