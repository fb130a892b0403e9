// A goroutine that stops picks its successor and switches straight to it. Only when there is none,
// or the successor needs more than a switch, does it go to its thread's scheduler context, which
// lives on the system stack.
//
// A goroutine may be queued while it is still on its thread, so nothing holds a lock across a
// switch. Whoever picks it waits for `context`, which the next context on that thread publishes.
// That wait is only ever made in the scheduler context: two goroutines that had picked each other
// would wait for ever.
//
// A goroutine that must keep its thread does not switch at all. The thread gives its P away and
// sleeps, and whoever picks the goroutine hands over their own P.

#include "sched/scheduler.hpp"

#pragma GCC visibility push(hidden)
#include <boost/context/detail/fcontext.hpp>
#pragma GCC visibility pop

#include <utility>

#include "os/clock.hpp"
#include "os/hooks/sanitizers.hpp"
#include "os/settings.hpp"
#include "sched/hooks/lifetime.hpp"
#include "sched/hooks/pause.hpp"
#include "sched/locals.hpp"
#include "sched/monitor.hpp"
#include "stack/segment.hpp"
#include "weft/goroutine.hpp"

namespace weft::detail {
namespace {

namespace context = boost::context::detail;

/// Boost's jump_fcontext, entered so that the CPU still predicts the returns that follow.
extern "C" context::transfer_t weft_jump_to_context(void* target, void* data);

/// A backlog that no longer fits in the CPU's caches.
constexpr std::size_t large_backlog = 4096;

constinit std::atomic<int> held_threads{0};

// From `enter` until the switch, the guard is another stack's, so nothing with a stack check may
// be called. Hence the forced inlining.

[[gnu::always_inline]] inline void enter(thread_state& thread, goroutine& next) {
  thread.running = &next;
  thread.travelling = next.travelling;
  thread.tied = false;
  set_guard(next.travelling.stack->limit);
  observe_switch(&next);
}

[[gnu::always_inline]] inline void enter_scheduler(thread_state& thread) {
  thread.running = nullptr;
  thread.travelling = without_locals;
  set_guard(0);
  observe_switch(nullptr);
}

[[gnu::noinline]] void bury(goroutine& finished) {
  if (sanitizers::checks_threads()) sanitizers::bury(finished);
  destroy_stack(*finished.travelling.stack);
  free_block(&finished, goroutine_class);
}

/// What every context does first when it is switched to. The data is the goroutine that left.
[[gnu::always_inline]] inline void finish_switch(context::transfer_t from) {
  auto* left = static_cast<goroutine*>(from.data);
  if (left == nullptr) {
    this_thread().own_machine->scheduler_context = from.fctx;
  } else if (left->state.load(std::memory_order_relaxed) == goroutine_state::finished) {
    bury(*left);
  } else {
    if (left->travelling.stack->next != nullptr) release_spares(*left->travelling.stack);
    left->context.store(from.fctx, std::memory_order_release);
  }
}

void give_stack(goroutine& next, segment& stack) {
  next.has_begun = true;
  next.travelling = without_locals;
  next.travelling.stack = &stack;
}

[[gnu::noinline]] void* first_context(goroutine& next) {
  segment& stack = create_stack(next.type->roomy);
  give_stack(next, stack);
  return context::make_fcontext(
      reinterpret_cast<void*>(stack.top()), stack.room(),
      reinterpret_cast<void (*)(context::transfer_t)>(&weft_goroutine_entry));
}

/// Takes the goroutine's context and marks it running. Null if it is not ready to be switched to.
[[gnu::always_inline]] inline void* claim(thread_state& thread, goroutine& next) {
  if (!announce_switch(thread, next)) return nullptr;
  void* target = next.context.load(std::memory_order_acquire);
  if (target == nullptr) {
    if (next.has_begun) return nullptr;
    target = first_context(next);
  }
  next.context.store(nullptr, std::memory_order_relaxed);
  next.change_state(goroutine_state::runnable, goroutine_state::running);
  return target;
}

/// Returns when `self` is resumed, on any thread. Its errno and its scope wait in registers.
[[gnu::always_inline]] inline void switch_lightly(thread_state& thread, goroutine& self,
                                                  goroutine* next) {
  const int error_number = *thread.own_machine->error_number;
  cancellation* const scope = std::exchange(thread.scope, nullptr);
  void* target = next != nullptr ? claim(thread, *next) : nullptr;
  self.travelling = thread.travelling;
  if (target != nullptr) {
    enter(thread, *next);
  } else {
    thread.own_machine->picked = next;
    target = thread.own_machine->scheduler_context;
    enter_scheduler(thread);
  }
  finish_switch(weft_jump_to_context(target, &self));
  thread_state& now = this_thread();
  *now.own_machine->error_number = error_number;
  now.scope = scope;
}

/// Looking at the flags themselves would take a third of a switch.
bool may_have_stray_flags(const thread_state& thread) {
  return thread.tied || thread.travelling.raises_stray_flags;
}

/// The same for one that has more to take along. Every goroutine leaves these clear for the next.
[[gnu::noinline]] void switch_with_luggage(thread_state& thread, goroutine& self, goroutine* next) {
  const exception_globals exceptions = std::exchange(*thread.own_machine->exceptions, {});
  const auto flags = stray_exception_flags::take();
  if (flags.any()) thread.travelling.raises_stray_flags = true;
  switch_lightly(thread, self, next);
  flags.restore();
  *this_thread().own_machine->exceptions = exceptions;
}

[[gnu::always_inline]] inline void switch_away(thread_state& thread, goroutine& self,
                                               goroutine* next) {
  const exception_globals& exceptions = *thread.own_machine->exceptions;
  if (exceptions.caught != nullptr || exceptions.uncaught != 0 || may_have_stray_flags(thread))
      [[unlikely]] {
    switch_with_luggage(thread, self, next);
  } else {
    switch_lightly(thread, self, next);
  }
}

void wait_with_thread(goroutine& self) {
  machine& own = *self.kept_thread;
  thread_state& thread = this_thread();
  sanitizers::pause();
  ++held_threads;
  begin_rest(thread);
  own.wakeup.wait();
  --held_threads;
  attach(*own.offered);
  end_rest(thread);
  observe_resumption(self);
  self.change_state(goroutine_state::runnable, goroutine_state::running);
  if (thread.own_processor == nullptr) regain_processor();
}

[[gnu::noinline]] void give_way_keeping_thread(goroutine& self, goroutine* next) {
  const thread_state& thread = this_thread();
  if (thread.is_on_segment(stack_pointer())) release_own_spares(thread);
  processor& given = detach();
  if (next != nullptr && next->kept_thread != nullptr) {
    offer(*next->kept_thread, given, false);
  } else {
    if (next != nullptr) given.push_next(*next);
    hand_on(given);
  }
  wait_with_thread(self);
}

/// `self` is waiting or queued, and `next` is what the P should run, if anything.
[[gnu::always_inline]] inline void give_way(thread_state& thread, goroutine& self,
                                            goroutine* next) {
  if (next == &self) {
    observe_resumption(self);
    self.change_state(goroutine_state::runnable, goroutine_state::running);
  } else if (self.kept_thread != nullptr) [[unlikely]] {
    give_way_keeping_thread(self, next);
  } else {
    switch_away(thread, self, next);
  }
}

void become_runnable(const thread_state& thread, goroutine& self, bool keep_thread,
                     pause_reason why) {
  self.kept_thread = keep_thread ? thread.own_machine : nullptr;
  self.paused_for = why;
  self.change_state(goroutine_state::running, goroutine_state::runnable);
}

[[gnu::always_inline]] inline void go_to_back_of_queue() {
  thread_state& thread = this_thread();
  processor& own = *thread.own_processor;
  goroutine& self = *thread.running;
  goroutine* next = next_goroutine(thread, own);
  if (next == nullptr && !own.retired.load(std::memory_order_relaxed)) {
    release_own_spares(thread);
    return;
  }
  become_runnable(thread, self, thread.is_pinned(), pause_reason::yield);
  own.push(self);
  give_way(thread, self, next);
}

void queue_woken(goroutine& woken) {
  global_queue::push(woken, global_queue::lane::woken);
  wake_processor();
  if (idle.processors != 0 || idle.spinning != 0) return;
  for (const processor* each : all_processors()) {
    if (!each->runs_hog()) continue;
    call_monitor_to_hog(*each);
    break;
  }
}

void give_way_as_hog(thread_state& thread, goroutine& self, goroutine* next, bool keep_thread,
                     global_queue::lane lane, pause_reason how) {
  become_runnable(thread, self, keep_thread, how);
  global_queue::push(self, lane);
  wake_processor();
  if (keep_thread) {
    give_way(thread, self, next);
    return;
  }
  // The goroutine takes the checkpoint segment along, and leaves it to the thread that it ends up
  // on.
  segment* borrowed = std::exchange(thread.checkpoint_segment, &create_checkpoint_segment());
  give_way(thread, self, next);
  destroy_segments(std::exchange(this_thread().checkpoint_segment, borrowed));
}

goroutine* find_work(thread_state& thread, machine& self) {
  processor& own = *thread.own_processor;
  goroutine* found = std::exchange(self.picked, nullptr);
  if (found == nullptr) found = next_goroutine(thread, own);
  if (found == nullptr && begin_spinning(self)) found = steal(thread, own);
  if (found != nullptr) stop_spinning(self);
  return found;
}

/// Waits until a goroutine that has been picked is no longer stopped. Answers as `resume` does.
bool outwait_stop(thread_state& thread, machine& self, goroutine& next) {
  wait_until_released(thread, next);
  if (thread.own_processor != nullptr) {
    self.picked = &next;
    return true;
  }
  global_queue::push(next, global_queue::lane::ordinary);
  wake_processor();
  return sleep_until_needed(self);
}

/// False if the thread should retire.
bool resume(thread_state& thread, machine& self, goroutine& next) {
  if (next.kept_thread != nullptr) {
    offer(*next.kept_thread, detach(), false);
    return sleep_until_needed(self);
  }
  void* target = nullptr;
  spin_until([&] { return (target = claim(thread, next)) != nullptr || is_stopped(next); });
  if (target == nullptr) return outwait_stop(thread, self, next);
  thread.system_top = system_top_below(stack_pointer() - context_switch_bytes);
  thread.outermost_system_top = thread.system_top;
  enter(thread, next);
  finish_switch(weft_jump_to_context(target, nullptr));
  thread.claimed.store(nullptr, std::memory_order_release);
  return true;
}

/// Lets a goroutine that has not begun take over the stack of one that has finished.
[[gnu::always_inline]] inline bool take_over_stack(thread_state& thread, goroutine& finished,
                                                   goroutine& next, bool roomy) {
  // ThreadSanitizer would take the two for sharing it.
  if (sanitizers::checks_threads()) return false;
  if (next.has_begun || next.type->roomy != roomy || !announce_switch(thread, next)) return false;
  next.change_state(goroutine_state::runnable, goroutine_state::running);
  if (may_have_stray_flags(thread)) stray_exception_flags::take();
  give_stack(next, *thread.travelling.stack);
  enter(thread, next);
  free_block(&finished, goroutine_class);
  return true;
}

}  // namespace

extern "C" [[noreturn]] void weft_goroutine_main(context::transfer_t from) {
  finish_switch(from);
  const bool roomy = this_thread().running->type->roomy;
  for (;;) {
    goroutine& self = *this_thread().running;
    run_to_end(self);
    thread_state& thread = this_thread();
    if (thread.pins != 0) release_pins(thread);
    goroutine* next = next_goroutine(thread, *thread.own_processor);
    if (next == nullptr || !take_over_stack(thread, self, *next, roomy)) {
      switch_away(thread, self, next);
    }
  }
}

void make_runnable_slowly(goroutine& woken) {
  refuse_after_fork();
  if (is_exiting()) note_woken_during_exit(woken);
  if (woken.has_begun) {
    queue_woken(woken);
  } else {
    global_queue::push(woken, global_queue::lane::ordinary);
    wake_processor();
  }
}

// Queueing goroutines faster than they run only fills memory with them. So the child goes first,
// and its parent next, which also makes a tree of goroutines unfold depth first.
void start_beside_backlog(goroutine& child) {
  thread_state& thread = this_thread();
  processor& own = *thread.own_processor;
  goroutine* parent = thread.running;
  const bool may_switch = parent != nullptr && thread.is_on_segment(stack_pointer()) &&
                          thread.may_be_interrupted() && !is_exiting();
  if (!may_switch || thread.tied || thread.is_pinned() || parent->keeps_ahead_of_children) {
    make_runnable(child, goroutine_state::created);
    // Stepping aside is slow for such a parent, so it does that only now and then.
    if (may_switch && own.queue.size() == run_queue::capacity &&
        global_queue::size() >= large_backlog) {
      parent->keeps_ahead_of_children = false;
      thread.preemption_requested.store(true, std::memory_order_relaxed);
      weft_checkpoint();
    }
    return;
  }

  const nanoseconds last_hog = own.hog_left;
  child.change_state(goroutine_state::created, goroutine_state::runnable);
  observe_wake(child, waker::program);
  become_runnable(thread, *parent, false, pause_reason::yield);
  own.push_next(*parent);
  own.turns.add(1);
  wake_processor();
  switch_away(thread, *parent, &child);
  parent->keeps_ahead_of_children = this_thread().own_processor != &own || own.hog_left != last_hog;
}

void call_monitor_to_hog(const processor& own) {
  if (idle.processors != 0 || idle.spinning != 0) return;
  monitor::look_by(own.hog_protected_until.load(std::memory_order_relaxed));
}

void suspend_until(goroutine& self, nanoseconds deadline) {
  // A thread that goes idle watches the timers, but this one will be asleep with its goroutine.
  if (self.kept_thread != nullptr) monitor::look_by(deadline);
  suspend(self);
}

void suspend(goroutine& self) {
  thread_state& thread = this_thread();
  give_way(thread, self, next_goroutine(thread, *thread.own_processor));
}

void yield_goroutine() { go_to_back_of_queue(); }

void preempt_goroutine(bool keep_thread, pause_reason how) {
  thread_state& thread = this_thread();
  processor& own = *thread.own_processor;
  goroutine& self = *thread.running;
  own.interrupted.store(true, std::memory_order_relaxed);
  own.hog_left = steady_now();
  const bool is_new = own.was_interrupted_for_wakeup && !own.runs_preempted_hog();
  goroutine* next = next_goroutine(thread, own);
  if (next != nullptr || own.retired || settings.stress) {
    using enum global_queue::lane;
    give_way_as_hog(thread, self, next, keep_thread, is_new ? new_hog : hog, how);
  }
  begin_hog_turn(*this_thread().own_processor);
}

void regain_processor() {
  const thread_state& thread = this_thread();
  if (processor* taken = is_exiting() ? nullptr : take_idle_processor()) {
    attach(*taken);
    observe_resumption(*thread.running);
    return;
  }
  goroutine& self = *thread.running;
  become_runnable(thread, self, true, pause_reason::handed_off);
  queue_woken(self);
  wait_with_thread(self);
}

void run_scheduler(machine& self) {
  // This context never changes thread.
  thread_state& thread = this_thread();
  for (bool needed = true; needed;) {
    goroutine* next = find_work(thread, self);
    needed = next != nullptr ? resume(thread, self, *next) : sleep_until_needed(self);
  }
}

segment& create_checkpoint_segment() {
  constexpr std::size_t scheduler_frames = 2048;
  return create_segment(segment_overhead + saved_registers_size() + scheduler_frames);
}

int count_held_threads() { return held_threads; }

}  // namespace weft::detail

void weft::yield() noexcept {
  if (detail::this_thread().own_processor != nullptr) {
    detail::go_to_back_of_queue();
  } else {
    detail::refuse_after_fork();
    detail::yield_thread();
  }
}
