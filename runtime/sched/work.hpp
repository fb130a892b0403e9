// Choosing the next goroutine.
//
// A goroutine that has been preempted is a hog until it blocks. Hogs take turns by the time slice
// when nothing else can run. Anything else preempts a hog, but only after the hog has had as long
// as the others just had, and at least `wakeup_slice`. So a woken goroutine runs promptly, and
// neither side can take more than about half of a P from the other.
#pragma once

#include "sched/processor.hpp"

namespace weft::detail {

inline constexpr nanoseconds wakeup_slice = 100 * microsecond;
/// How long the monitor leaves a hog to its alarm.
inline constexpr nanoseconds alarm_grace = 50 * microsecond;

/// Call when the running goroutine goes on after being preempted.
void begin_hog_turn(processor& own);

inline void begin_slice(thread_state& thread, processor& own) {
  own.slices.add(1);
  thread.preemption_requested.store(false, std::memory_order_relaxed);
}

/// Does the chores of a turn that is interrupted or due to poll. False if the P has been retired.
bool poll(thread_state& thread, processor& own);

/// Fills an empty queue from the timers, the global queue or the network, and takes from it, or
/// takes a hog.
goroutine* refill(processor& own);

/// The P's next goroutine, without stealing. Null if there is none, or if the P has been retired.
[[gnu::always_inline]] inline goroutine* next_goroutine(thread_state& thread, processor& own) {
  own.turns.add(1);
  if (--own.turns_until_poll == 0 || own.interrupted.load(std::memory_order_relaxed)) [[unlikely]] {
    if (!poll(thread, own)) return nullptr;
  }
  if (goroutine* inheritor = own.take_run_next()) return inheritor;
  begin_slice(thread, own);
  goroutine* queued = own.pop();
  return queued != nullptr ? queued : refill(own);
}

/// Spins for a short while, looking for work on other Ps. Null if there is none.
goroutine* steal(thread_state& thread, processor& own);

}  // namespace weft::detail
