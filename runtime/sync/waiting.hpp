// What every blocking object is built from: a short lock, a list of waiters, and a waiter that may
// be a goroutine or a plain thread.
#pragma once

#include "sched/scheduler.hpp"
#include "weft/detail/waiting.hpp"

namespace weft::detail {

void wait_for_lock(short_lock& lock);

/// The holder may be running the program's code, such as a move constructor, which may block. So a
/// long wait for this lock goes through the gate, and the caller may have another P afterwards.
inline void acquire(short_lock& lock) {
  if (lock.taken.exchange(true, std::memory_order_acquire)) [[unlikely]] {
    wait_for_lock(lock);
  }
}

/// The lock is not touched after this store, so whoever takes it next may destroy it.
inline void release(short_lock& lock) { lock.taken.store(false, std::memory_order_release); }

/// One blocked call. It lives on the caller's stack.
struct waiter {
  waiter* next = nullptr;
  /// Null for a plain thread.
  goroutine* sleeper = nullptr;
  /// What the waker and the waiter pass between them.
  void* data = nullptr;
  thread_event event;
  bool succeeded = false;

  /// The waiter may be gone as soon as this begins.
  void wake() {
    if (sleeper != nullptr) {
      make_runnable(*sleeper);
    } else {
      event.set();
    }
  }
};

inline void push_back(waiter_list& list, waiter& added) {
  (list.first == nullptr ? list.first : list.last->next) = &added;
  list.last = &added;
}

inline waiter* pop_front(waiter_list& list) {
  waiter* taken = list.first;
  if (taken != nullptr) list.first = taken->next;
  return taken;
}

inline void wake_all(waiter_list list) {
  while (waiter* each = pop_front(list)) each->wake();
}

void block_thread(waiter& self);

/// Joins the list, releases the lock that guards it, and blocks until woken.
inline void wait_in(waiter_list& list, waiter& self, short_lock& lock) {
  goroutine* sleeper = this_thread().own_processor != nullptr ? &begin_waiting() : nullptr;
  self.sleeper = sleeper;
  push_back(list, self);
  release(lock);
  if (sleeper != nullptr) [[likely]] {
    suspend(*sleeper);
  } else {
    block_thread(self);
  }
}

}  // namespace weft::detail
