// To ThreadSanitizer each goroutine is a fiber, and a switch orders nothing. So a race is found
// even between goroutines that only ever ran on one thread.
//
// AddressSanitizer knows one stack for each thread, and a goroutine has two: its region, and the
// system stack for foreign calls. But between the start and the finish of a switch of fibers it
// knows both, and goes by the stack pointer. So a machine is always in the middle of a switch, from
// its system stack to its goroutine's region.

#include <cinttypes>
#include <cstdio>

#include "os/hooks/sanitizers.hpp"
#include "sanitizers/interface.hpp"
#include "sched/hooks/exit.hpp"
#include "sched/machine.hpp"
#include "stack/regions.hpp"

namespace weft::detail::sanitizers {
namespace {

constexpr unsigned without_synchronisation = 1;

constinit thread_local void* scheduler_fiber = nullptr;
/// AddressSanitizer unmaps a thread's signal stack when it ends, so it must have its own back.
constinit thread_local stack_t sanitizers_signal_stack{};

void start_switch(std::uintptr_t bottom, std::size_t size) {
  __sanitizer_start_switch_fiber(nullptr, reinterpret_cast<void*>(bottom), size);
}

void finish_switch() { __sanitizer_finish_switch_fiber(nullptr, nullptr, nullptr); }

void start_switch_to_system_stack() {
  const thread_stacks& stacks = this_thread().own_machine->stacks;
  start_switch(stacks.system_stack(), stacks.size());
}

}  // namespace

void enter_machine(const machine& own) {
  system_call(SYS_sigaltstack, nullptr, &sanitizers_signal_stack);
  if (checks_addresses()) start_switch_to_system_stack();
  if (!checks_threads()) return;
  scheduler_fiber = __tsan_get_current_fiber();
  // Goroutines take turns with the thread's stacks and its variables, errno among them.
  const std::uintptr_t begin = own.stacks.signal_stack();
  AnnotateBenignRaceSized(__FILE__, __LINE__, reinterpret_cast<void*>(begin),
                          own.stacks.system_stack() + own.stacks.size() - begin, "a thread's own");
}

void leave_machine() {
  // ThreadSanitizer would call a thread that the monitor has no more time to join a leak.
  while (checks_threads() && is_exiting()) sleep_thread_until(forever);
  catch_up_with_goroutines();
  if (!checks_addresses()) return;
  finish_switch();
  system_call(SYS_sigaltstack, &sanitizers_signal_stack, nullptr);
}

void start_goroutine(goroutine& started) {
  std::array<char, 32> name{};
  ignore_accesses(true);
  std::snprintf(name.data(), name.size(), "goroutine %" PRIu64, started.id);
  ignore_accesses(false);
  __tsan_func_entry(started.spawn_site);
  started.fiber = __tsan_create_fiber(0);
  __tsan_func_exit();
  __tsan_set_fiber_name(started.fiber, name.data());
}

void switch_to(const goroutine* next) {
  if (checks_addresses()) {
    finish_switch();
    start_switch_to_system_stack();
    finish_switch();
    if (next != nullptr) {
      start_switch(region_of(*next->travelling.stack), region_size);
    } else {
      start_switch_to_system_stack();
    }
  } else if (checks_threads()) {
    pause();
    __tsan_switch_to_fiber(next != nullptr ? next->fiber : scheduler_fiber,
                           without_synchronisation);
    resume();
  }
}

void bury(goroutine& finished) { __tsan_destroy_fiber(finished.fiber); }

void catch_up_with_goroutines() { acquire(&paused); }

// A goroutine in foreign code has stopped without a pause, so edges alone would not do.
stopped_world::stopped_world() {
  catch_up_with_goroutines();
  ignore_accesses(true);
}

stopped_world::~stopped_world() {
  ignore_accesses(false);
  release(&resumed);
}

}  // namespace weft::detail::sanitizers
