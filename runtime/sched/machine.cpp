#include "sched/machine.hpp"

#include <unistd.h>

#include <new>
#include <utility>

#include "os/hooks/sanitizers.hpp"
#include "os/intrusive_list.hpp"
#include "os/signal_mask.hpp"
#include "sched/alarm.hpp"
#include "sched/hooks/trace.hpp"
#include "sched/locals.hpp"
#include "sched/monitor.hpp"
#include "sched/poller.hpp"
#include "sched/processor.hpp"
#include "sched/requests.hpp"
#include "sched/scheduler.hpp"
#include "stack/segment.hpp"

// Declared by hand because libstdc++ and libc++ give it different types.
extern "C" void* __cxa_get_globals();

namespace weft::detail {

[[gnu::visibility("default"), gnu::tls_model("initial-exec")]] constinit thread_local thread_state
    own_thread_state asm(WEFT_ABI_PREFIX "thread");

namespace {

constinit std::uint64_t initial_signal_mask = 0;

constinit thread_lock retired_lock;
constinit intrusive_list<machine> retired WEFT_GUARDED_BY(retired_lock);
/// Only the monitor touches this.
constinit intrusive_list<machine> reusable;

void enter_machine(machine& self) {
  thread_state& thread = this_thread();
  self.thread = &thread;
  self.guard = guard_address();
  self.thread_id = gettid();
  self.error_number = &errno;
  self.exceptions = static_cast<exception_globals*>(__cxa_get_globals());
  pthread_setname_np(pthread_self(), "weft-worker");

  thread.own_machine = &self;
  thread.travelling = without_locals;
  thread.system_stack_begin = self.stacks.system_stack();
  thread.system_stack_end = self.stacks.system_stack() + self.stacks.size();
  thread.checkpoint_segment = &create_checkpoint_segment();

  if (sanitizers::any()) sanitizers::enter_machine(self);

  // Signals were blocked until there was a stack for them.
  const stack_t signal_stack{reinterpret_cast<void*>(self.stacks.signal_stack()), 0,
                             self.stacks.size()};
  system_call(SYS_sigaltstack, &signal_stack, nullptr);
  set_signal_mask(initial_signal_mask);
  accept_requests(self);
}

void leave_machine(machine& self) {
  refuse_requests(self);
  discard_alarm(self);
  if (sanitizers::any()) sanitizers::leave_machine();
  thread_state& thread = this_thread();
  destroy_segments(std::exchange(thread.checkpoint_segment, nullptr));
  // The destructors of per-thread variables are yet to run, as on any plain thread.
  thread.travelling = {};
  thread.own_machine = nullptr;
  {
    const scoped_lock guard(retired_lock);
    retired.push_front(self);
  }
  monitor::look_now();
}

void* run_machine(void* argument) {
  machine& self = *static_cast<machine*>(argument);
  enter_machine(self);
  if (self.offered != nullptr) attach(*self.offered);
  if (self.offered != nullptr || sleep_until_needed(self)) run_scheduler(self);
  leave_machine(self);
  return nullptr;
}

machine& blank_machine() {
  machine* used = reusable.pop_front();
  if (used == nullptr) return *new (allocate(sizeof(machine))) machine();
  const thread_stacks stacks = used->stacks;
  machine& blank = *new (used) machine();
  blank.stacks = stacks;
  return blank;
}

void recycle(machine& unused) {
  unused.stacks.release();
  reusable.push_front(unused);
}

}  // namespace

void prepare_machines() { initial_signal_mask = signal_mask() & ~signal_bit(SIGURG); }

std::uint64_t machine_signal_mask() { return initial_signal_mask; }

void release_pins(thread_state& thread) {
  thread.pins = 0;
  thread.own_machine->native_lock_count = 0;
  if (std::exchange(thread.own_machine->mask_differs, false)) set_signal_mask(initial_signal_mask);
}

bool create_machine(processor* first, bool spinning) {
  machine& created = blank_machine();
  created.offered = first;
  created.spinning = spinning;
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  const bool started =
      created.stacks.map() &&
      pthread_attr_setstack(&attributes, reinterpret_cast<void*>(created.stacks.system_stack()),
                            created.stacks.size()) == 0 &&
      pthread_create(&created.handle, &attributes, run_machine, &created) == 0;
  pthread_attr_destroy(&attributes);
  if (!started) recycle(created);
  return started;
}

bool reap_machines(void (*before)()) {
  static constinit intrusive_list<machine> ending;
  {
    const scoped_lock guard(retired_lock);
    while (machine* each = retired.pop_front()) ending.push_front(*each);
  }
  before();
  // A thread's destructors may take any time, and the monitor must not wait for them.
  for (machine* each = ending.front(); each != nullptr;) {
    machine& ended = *std::exchange(each, each->next);
    if (pthread_tryjoin_np(ended.handle, nullptr) != 0) continue;
    ending.remove(ended);
    recycle(ended);
  }
  return !ending.empty();
}

void attach(processor& taken) {
  thread_state& thread = this_thread();
  thread.own_processor = &taken;
  thread.cache = &taken.cache;
  begin_slice(thread, taken);
  taken.turns.add(1);
  // Pairs with the monitor's acquire: it may now look at the machine.
  taken.owner.store(thread.own_machine, std::memory_order_release);
}

processor& detach() {
  thread_state& thread = this_thread();
  processor& given = *std::exchange(thread.own_processor, nullptr);
  trace::end_slice(&given);
  thread.cache = nullptr;
  given.owner.store(nullptr, std::memory_order_relaxed);
  return given;
}

void offer(machine& receiver, processor& given, bool spinning) {
  receiver.offered = &given;
  receiver.spinning = spinning;
  receiver.wakeup.set();
  poller::shared.for_idle_thread.rouse(&receiver);
}

}  // namespace weft::detail
