// Locks that park the goroutine instead of blocking its thread. They have no owner, so one
// goroutine may lock and another unlock, and they work on plain threads too. Unlocking what is not
// locked ends the process with a message.
#pragma once

#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <mutex>
#include <utility>

#include "weft/detail/waiting.hpp"

namespace weft {

/// As std::timed_mutex. A running goroutine may take it ahead of those that wait, but not ahead of
/// one that has waited for a millisecond.
///
///   weft::mutex lock;
///   { std::lock_guard guard(lock); ++total; }
class mutex {
 public:
  constexpr mutex() noexcept = default;
  mutex(const mutex&) = delete;
  mutex& operator=(const mutex&) = delete;

  void lock() noexcept {
    if (!try_lock()) wait_to_lock(detail::no_deadline);
  }

  bool try_lock() noexcept {
    std::uint8_t expected = unlocked;
    return state_.compare_exchange_strong(expected, locked, std::memory_order_acquire,
                                          std::memory_order_relaxed);
  }

  template <typename Count, typename Period>
  bool try_lock_for(std::chrono::duration<Count, Period> timeout) {
    return try_lock() || wait_to_lock(detail::to_deadline(timeout));
  }

  template <typename Clock, typename Duration>
  bool try_lock_until(std::chrono::time_point<Clock, Duration> deadline) {
    return try_lock() || wait_to_lock(detail::to_deadline(deadline));
  }

  void unlock() noexcept {
    std::uint8_t expected = locked;
    if (!state_.compare_exchange_strong(expected, unlocked, std::memory_order_release,
                                        std::memory_order_relaxed)) {
      unlock_and_wake();
    }
  }

 private:
  /// `contended` is locked, and the unlock must wake somebody.
  enum : std::uint8_t { unlocked, locked, contended };

  WEFT_API bool wait_to_lock(std::int64_t deadline) noexcept;
  WEFT_API void unlock_and_wake() noexcept;

  std::atomic<std::uint8_t> state_{unlocked};
  detail::wait_queue queue_;
};

/// As std::shared_timed_mutex. Readers and writers are served in the order in which they came.
///
///   weft::shared_mutex lock;
///   { std::shared_lock reading(lock); look_up(key); }
class shared_mutex {
 public:
  constexpr shared_mutex() noexcept = default;
  shared_mutex(const shared_mutex&) = delete;
  shared_mutex& operator=(const shared_mutex&) = delete;

  void lock() noexcept { acquire(true, detail::no_deadline); }
  bool try_lock() noexcept { return acquire(true, 0); }
  void unlock() noexcept { release(true); }

  void lock_shared() noexcept { acquire(false, detail::no_deadline); }
  bool try_lock_shared() noexcept { return acquire(false, 0); }
  void unlock_shared() noexcept { release(false); }

  template <typename Count, typename Period>
  bool try_lock_for(std::chrono::duration<Count, Period> timeout) {
    return acquire(true, detail::to_deadline(timeout));
  }
  template <typename Clock, typename Duration>
  bool try_lock_until(std::chrono::time_point<Clock, Duration> deadline) {
    return acquire(true, detail::to_deadline(deadline));
  }
  template <typename Count, typename Period>
  bool try_lock_shared_for(std::chrono::duration<Count, Period> timeout) {
    return acquire(false, detail::to_deadline(timeout));
  }
  template <typename Clock, typename Duration>
  bool try_lock_shared_until(std::chrono::time_point<Clock, Duration> deadline) {
    return acquire(false, detail::to_deadline(deadline));
  }

 private:
  WEFT_API bool acquire(bool exclusive, std::int64_t deadline) noexcept;
  WEFT_API void release(bool exclusive) noexcept;

  detail::wait_queue queue_;
  /// The number of readers, or -1 for a writer.
  std::ptrdiff_t holders_ = 0;
};

/// As std::once_flag: if the function throws, the next caller tries again.
///
///   static weft::once_flag loaded;
///   weft::call_once(loaded, load_table);
class once_flag {
 public:
  constexpr once_flag() noexcept = default;

  template <typename Function, typename... Arguments>
  friend void call_once(once_flag& flag, Function&& function, Arguments&&... arguments);

 private:
  std::atomic<bool> done_{false};
  mutex lock_;
};

template <typename Function, typename... Arguments>
void call_once(once_flag& flag, Function&& function, Arguments&&... arguments) {
  if (flag.done_.load(std::memory_order_acquire)) return;
  const std::scoped_lock guard(flag.lock_);
  if (flag.done_.load(std::memory_order_relaxed)) return;
  std::invoke(std::forward<Function>(function), std::forward<Arguments>(arguments)...);
  flag.done_.store(true, std::memory_order_release);
}

}  // namespace weft
