// What every blocking object is built from: a short lock and a list of waiters.
#pragma once

#include "os/hooks/sanitizers.hpp"
#include "sched/blocked_call.hpp"
#include "sched/scheduler.hpp"
#include "sync/short_lock.hpp"
#include "weft/detail/waiting.hpp"

namespace weft::detail {

// The first waiter's `previous` and an empty list's `last` mean nothing, which saves touching a
// second goroutine's stack to take one waiter.

inline void push_back(waiter_list& list, waiter& added) {
  added.next = nullptr;
  added.previous = list.last;
  added.listed = true;
  (list.first == nullptr ? list.first : list.last->next) = &added;
  list.last = &added;
}

inline void push_front(waiter_list& list, waiter& added) {
  added.next = list.first;
  added.listed = true;
  (list.first == nullptr ? list.last : list.first->previous) = &added;
  list.first = &added;
}

inline waiter* pop_front(waiter_list& list) {
  waiter* taken = list.first;
  if (taken == nullptr) return nullptr;
  list.first = taken->next;
  taken->listed = false;
  return taken;
}

/// Takes the lock, and takes a waiter that lost off the list, unless somebody has done so.
void withdraw(waiter_list& list, waiter& loser, short_lock& lock);

/// The taker of a waiter must wake it if this is true, and must forget it if not.
inline bool claim(waiter& taken) { return taken.call == nullptr || taken.call->claim(&taken); }

/// The oldest waiter whose call nothing else has ended.
inline waiter* claim_first(waiter_list& list) {
  waiter* taken = pop_front(list);
  while (taken != nullptr && !claim(*taken)) taken = pop_front(list);
  return taken;
}

/// Adds them all to `claimed`.
inline void claim_all(waiter_list& list, waiter_list& claimed) {
  while (waiter* each = claim_first(list)) push_back(claimed, *each);
}

/// Call after releasing the lock. The waiter may be gone as soon as this begins.
[[gnu::always_inline]] inline void wake(const waiter& claimed) {
  if (claimed.call == nullptr) [[likely]] {
    make_runnable(*claimed.sleeper);
  } else {
    claimed.call->wake();
  }
}

inline void wake_all(waiter_list claimed) {
  while (const waiter* each = pop_front(claimed)) wake(*each);
}

inline void prepare(waiter& place, blocked_call& call) {
  place.call = &call;
  place.succeeded = false;
}

/// What may end a wait early.
struct wait_limits {
  nanoseconds deadline = forever;
  latch* stop = nullptr;
};

/// The calling goroutine's or thread's innermost cancel_scope.
inline cancellation*& own_cancellation() { return this_thread().scope; }

/// `done`, unless the scope has ended.
wait_status status_of(const cancellation& scope);

/// The limits of a call that a cancel_scope interrupts.
wait_limits limits_in(cancellation* scope, nanoseconds own_deadline = forever);

/// Blocks a call whose waiters are in their lists. Gives `done` if one of them won.
wait_status block_within(blocked_call& call, wait_limits limits);

enum class queue_end : std::uint8_t { back, front };

/// Joins the list, releases the lock that guards it, and blocks. Gives `done` if it was woken, and
/// otherwise leaves the list. The caller sets only the waiter's `data`.
wait_status wait_in(waiter_list& list, waiter& self, short_lock& lock, wait_limits limits,
                    queue_end end = queue_end::back);

/// The same without limits, which for a goroutine takes no atomic instruction.
[[gnu::always_inline]] inline void wait_in(waiter_list& list, waiter& self, short_lock& lock) {
  if (this_thread().own_processor == nullptr) [[unlikely]] {
    wait_in(list, self, lock, {});
    return;
  }
  goroutine& sleeper = begin_waiting();
  self.sleeper = &sleeper;
  self.call = nullptr;
  self.succeeded = false;
  push_back(list, self);
  release(lock);
  suspend(sleeper);
}

/// `done` until it has been set.
inline wait_status status_of(const latch& asked) {
  const wait_status status = asked.status.load(std::memory_order_acquire);
  if (status != wait_status::done) sanitizers::acquire(&asked.status);
  return status;
}

/// Joins a latch's waiters; false if it has been set.
bool enlist(latch& target, waiter& place);

}  // namespace weft::detail
