// Suspending and resuming goroutines.
#pragma once

#include "sched/hooks/exit.hpp"
#include "sched/hooks/observers.hpp"
#include "sched/idle.hpp"
#include "sched/machine.hpp"
#include "sched/work.hpp"

namespace weft::detail {

/// Queues a goroutine from a thread that has no P, or while the process exits.
void make_runnable_slowly(goroutine& woken);

/// Has the monitor preempt the P's hog as soon as it may.
void call_monitor_to_hog(const processor& own);

/// Any thread may call this, once for each time that the goroutine was created or began waiting.
[[gnu::always_inline]] inline void make_runnable(goroutine& woken,
                                                 goroutine_state from = goroutine_state::waiting) {
  woken.change_state(from, goroutine_state::runnable);
  observe_wake(woken, waker::program);
  processor* own = this_thread().own_processor;
  if (own == nullptr || is_exiting()) [[unlikely]] {
    make_runnable_slowly(woken);
    return;
  }
  own->push_next(woken);
  wake_processor();
  if (from == goroutine_state::waiting && own->runs_hog()) [[unlikely]] {
    call_monitor_to_hog(*own);
  }
}

/// Starts a goroutine from a P that has many waiting already. The caller may step aside, as if it
/// had been preempted.
void start_beside_backlog(goroutine& child);

/// Marks the running goroutine as waiting. Tell a waker about it, and then call `suspend`; the
/// waker need not wait for that. None of the program's code may run in between.
inline goroutine& begin_waiting() {
  const thread_state& thread = this_thread();
  goroutine& self = *thread.running;
  self.kept_thread = thread.is_pinned() ? thread.own_machine : nullptr;
  self.paused_for = thread.waits_for;
  self.since = observers.coarse_time.load(std::memory_order_relaxed);
  self.change_state(goroutine_state::running, goroutine_state::waiting);
  return self;
}

/// Runs other goroutines until this one has been made runnable and picked.
void suspend(goroutine& self);
/// The same, for one that has set a timer.
void suspend_until(goroutine& self, nanoseconds deadline);

void yield_goroutine();

/// Moves the running goroutine to the global queue if anything else can run. It is on the
/// checkpoint segment unless it must `keep_thread`.
void preempt_goroutine(bool keep_thread, pause_reason how);

/// Waits, keeping its thread, until the running goroutine has a P again.
void regain_processor();

/// A machine's main loop. Returns when the thread should retire.
void run_scheduler(machine& self);

/// Room for a checkpoint's registers and for the scheduler's frames under them.
segment& create_checkpoint_segment();

/// How many threads now sleep with their goroutines.
int count_held_threads();

}  // namespace weft::detail
