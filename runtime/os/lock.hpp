// How the runtime's threads wait for each other. These block the OS thread with its P, so they are
// for the runtime's own short critical sections, in which none of the program's code runs.
#pragma once

#include <atomic>
#include <cstdint>

#include "os/system_call.hpp"

#define WEFT_GUARDED_BY(lock) __attribute__((guarded_by(lock)))
#define WEFT_REQUIRES(lock) __attribute__((requires_capability(lock)))

namespace weft::detail {

class __attribute__((capability("mutex"))) thread_lock {
 public:
  __attribute__((acquire_capability(), no_thread_safety_analysis)) void lock() {
    std::uint32_t expected = unlocked;
    if (!state_.compare_exchange_strong(expected, locked, std::memory_order_acquire)) wait();
  }

  __attribute__((try_acquire_capability(true), no_thread_safety_analysis)) bool try_lock() {
    std::uint32_t expected = unlocked;
    return state_.compare_exchange_strong(expected, locked, std::memory_order_acquire);
  }

  __attribute__((release_capability(), no_thread_safety_analysis)) void unlock() {
    if (state_.exchange(unlocked, std::memory_order_release) == contended) futex_wake(&state_);
  }

 private:
  enum : std::uint32_t { unlocked, locked, contended };

  [[gnu::noinline]] void wait() {
    for (int round = 0; round < 100; ++round) {
      std::uint32_t expected = unlocked;
      if (state_.load(std::memory_order_relaxed) == unlocked &&
          state_.compare_exchange_weak(expected, locked, std::memory_order_acquire)) {
        return;
      }
      relax_cpu();
    }
    while (state_.exchange(contended, std::memory_order_acquire) != unlocked) {
      futex_wait(state_, contended);
    }
  }

  std::atomic<std::uint32_t> state_{unlocked};
};

class __attribute__((scoped_lockable)) scoped_lock {
 public:
  __attribute__((acquire_capability(lock))) explicit scoped_lock(thread_lock& lock) : lock_(lock) {
    lock_.lock();
  }
  __attribute__((release_capability())) ~scoped_lock() { lock_.unlock(); }
  scoped_lock(const scoped_lock&) = delete;
  scoped_lock& operator=(const scoped_lock&) = delete;

 private:
  thread_lock& lock_;
};

/// Wakes one thread, once. It may be set before the thread waits, and destroyed once it has woken.
class thread_event {
 public:
  void set() {
    std::atomic<std::uint32_t>* word = &state_;
    if (word->exchange(signalled, std::memory_order_release) == sleeping) futex_wake(word);
  }

  /// Returns whether the event came, and if so makes it ready for another. Gives up at the
  /// deadline or sooner.
  bool wait_briefly(nanoseconds deadline) {
    std::uint32_t expected = clear;
    if (state_.compare_exchange_strong(expected, sleeping) || expected == sleeping) {
      futex_wait(state_, sleeping, deadline);
    }
    expected = signalled;
    return state_.compare_exchange_strong(expected, clear, std::memory_order_acquire);
  }

  void wait() {
    while (!wait_briefly(forever)) {
    }
  }

 private:
  enum : std::uint32_t { clear, sleeping, signalled };
  std::atomic<std::uint32_t> state_{clear};
};

}  // namespace weft::detail
