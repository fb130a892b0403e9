#include "preempt/signal_handler.hpp"

#include "sched/hooks/pause.hpp"
#include "sched/machine.hpp"
#include "stack/segment.hpp"
#include "world/map_lookup.hpp"

namespace weft::detail {
namespace {

bool should_step_aside(const thread_state& thread) {
  const thread_mode mode = thread.mode.load(std::memory_order_relaxed);
  if (thread.running == nullptr || is_foreign(mode)) return false;
  // A stray has no P to hold on to.
  return mode == thread_mode::stray ||
         (thread.preemption_requested.load(std::memory_order_relaxed) &&
          thread.may_be_interrupted());
}

bool should_pause(const thread_state& thread, const ucontext_t& context) {
  if (thread.running == nullptr || !is_stopped(*thread.running) || is_foreign(thread.mode)) {
    return false;
  }
  note_culprit(thread, context);
  return thread.may_be_interrupted();
}

/// The goroutine is where it cannot be stopped, and may stay there. If a second signal finds it so
/// with no stack check in between, the P goes without it.
void go_stray_if_stuck(thread_state& thread) {
  if (thread.own_machine->missed_signals++ == 0) return;
  thread.attention.store(true, std::memory_order_relaxed);
  set_guard(poisoned_guard);
  thread.mode.store(thread_mode::stray, std::memory_order_release);
}

}  // namespace

void preempt_if_safe(ucontext_t& context) {
  thread_state& thread = this_thread();
  if (thread.own_machine == nullptr) return;
  thread.own_machine->signal_in_flight.store(false, std::memory_order_relaxed);

  const std::uintptr_t address = program_counter_of(context);
  const std::uintptr_t stack = stack_pointer_of(context);
  if (thread.is_on_signal_stack(stack)) return;
  const bool preempted = should_step_aside(thread);
  const bool paused = should_pause(thread, context);
  if ((!preempted && !paused) || is_runtime_code(address)) return;
  const std::optional<located_map> found = find_map(address);
  const std::optional<abi::unsafe_reason> unsafe =
      found ? found->map.unsafe_at(found->offset) : std::nullopt;
  if (!found || unsafe == abi::unsafe_reason::inline_assembly) {
    if (preempted) go_stray_if_stuck(thread);
    if (paused) pause_stray(thread, context, found.has_value());
  } else if (!unsafe && thread.travelling.stack->contains(stack)) {
    // The stack pointer is elsewhere for a few instructions after a longjmp or around an alloca.
    divert_to_checkpoint(context, thread.checkpoint_segment->top());
  }
}

}  // namespace weft::detail
