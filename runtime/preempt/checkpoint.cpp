// What happens at a checkpoint, once the registers are safe, and the scopes that restrict it.

#include "diag/debugger.hpp"
#include "os/hooks/sanitizers.hpp"
#include "sched/alarm.hpp"
#include "sched/hooks/pause.hpp"
#include "sched/hooks/signals.hpp"
#include "sched/requests.hpp"
#include "sched/scheduler.hpp"
#include "stack/segment.hpp"
#include "weft/preemption.hpp"

namespace weft::detail {
namespace {

void step_aside(thread_state& thread, bool asynchronous) {
  processor& own = *thread.own_processor;
  (asynchronous ? own.asynchronous_preemptions : own.synchronous_preemptions).add(1);
  thread.travelling.has_been_preempted = true;
  const bool on_segment = thread.is_on_segment(stack_pointer());
  // The goroutine's own segment is the one before the checkpoint's.
  if (on_segment) release_spares(*thread.checkpoint_segment->previous);
  // A debugger steps threads, and would lose a goroutine that moved.
  const bool keep_thread = !on_segment || thread.tied || thread.is_pinned() || is_being_debugged();
  const postponed_signals postponed(keep_thread);
  preempt_goroutine(keep_thread, asynchronous ? pause_reason::preempted_by_signal
                                              : pause_reason::preempted_at_check);
}

/// Lets the monitor and a stopper finish what they have begun.
void acknowledge(thread_state& thread) {
  // First, so that the monitor leaves the P alone from here on.
  thread.mode.store(thread_mode::managed, std::memory_order_relaxed);
  thread.attention = false;
  wait_for_monitor(*thread.own_machine);
  thread.own_machine->missed_signals = 0;
  if (thread.stops_world) return;
  sanitizers::pause();
  pause_if_stopped(thread);
  sanitizers::resume();
}

void reschedule(thread_state& thread, bool asynchronous) {
  if (thread.stops_world) return;
  if (thread.own_processor == nullptr) {
    const postponed_signals postponed(true);
    regain_processor();
  } else if (thread.preemption_requested.load(std::memory_order_relaxed) &&
             thread.may_be_interrupted()) {
    step_aside(thread, asynchronous);
  }
}

/// This waits for no P and gives none up, so that however slow the thread is, the call is made.
void go_back_to_gate(thread_state& thread) {
  cancel_alarm(thread);
  for (;;) {
    thread.mode.store(thread_mode::foreign, std::memory_order_release);
    std::atomic_signal_fence(std::memory_order_seq_cst);
    if (!thread.attention.load(std::memory_order_relaxed)) break;
    acknowledge(thread);
  }
  // If the monitor has taken the P meanwhile, the way out of foreign code must notice.
  if (thread.own_processor == nullptr && !thread.stops_world) thread.attention = true;
}

}  // namespace

extern "C" void weft_serve_checkpoint(bool asynchronous) {
  thread_state& thread = this_thread();
  if (thread.running == nullptr || thread.is_on_signal_stack(stack_pointer())) return;
  const bool at_gate = is_foreign(thread.mode.load(std::memory_order_relaxed));
  acknowledge(thread);
  reschedule(thread, asynchronous);
  // A goroutine on its way into foreign code is tied, so this is still its thread.
  if (at_gate) go_back_to_gate(thread);
}

}  // namespace weft::detail

namespace weft {

no_preempt::no_preempt() noexcept { ++detail::this_thread().travelling.holds; }

no_preempt::~no_preempt() {
  detail::thread_state& thread = detail::this_thread();
  if (--thread.travelling.holds == 0 &&
      thread.preemption_requested.load(std::memory_order_relaxed)) {
    detail::weft_checkpoint();
  }
}

thread_pin::thread_pin() noexcept { ++detail::this_thread().pins; }

thread_pin::~thread_pin() {
  detail::thread_state& thread = detail::this_thread();
  --thread.pins;
  // What it did to the thread may matter until it next blocks.
  thread.tied = true;
}

}  // namespace weft
