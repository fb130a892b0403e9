// The monitor must never signal a thread that is in foreign code, whose system call would fail with
// EINTR, and never take the P of one that is not. Yet the gate should cost no atomic instruction.
// So the monitor pays for both sides' barriers:
//
//   thread                               monitor
//   mode = foreign (or managed)          monitor_deciding = attention = true
//   if (attention) checkpoint            membarrier()
//                                        look at mode; act; monitor_deciding = false
//
// Either the monitor sees the new mode, or the thread sees `attention`. A thread that sees it waits
// for the decision, and for the signal to land if there was one. One who stops the world plays the
// monitor's part too, so a lock keeps them to one decision at a time.

#include "sched/requests.hpp"

#include <linux/membarrier.h>
#include <unistd.h>

#include <utility>

#include "os/signal_mask.hpp"
#include "sched/processor.hpp"

namespace weft::detail {

constinit thread_lock requester_lock;

namespace {

constinit int process_id = 0;
/// Its address tells the monitor's signals from the program's.
constinit char signal_tag = 0;
/// Only the monitor touches this.
constinit machine* strays = nullptr;
constinit machine* living WEFT_GUARDED_BY(requester_lock) = nullptr;

void attract_attention(machine& target) {
  target.thread->attention = true;
  std::atomic_ref(*target.guard).store(poisoned_guard, std::memory_order_relaxed);
}

bool is_in_foreign_code(const machine& target) {
  return is_foreign(target.thread->mode.load(std::memory_order_relaxed));
}

void signal_unless_foreign(machine& target) {
  if (is_in_foreign_code(target) || target.signal_in_flight) return;
  const scoped_lock guard(requester_lock);
  begin_deciding(target);
  pass_barrier();
  if (!is_in_foreign_code(target)) send_signal(target);
  target.monitor_deciding = false;
}

}  // namespace

machine* first_machine() { return living; }

void accept_requests(machine& self) {
  const scoped_lock guard(requester_lock);
  self.next_living = std::exchange(living, &self);
  self.link_to_living = &living;
  if (self.next_living != nullptr) self.next_living->link_to_living = &self.next_living;
}

void refuse_requests(machine& self) {
  const scoped_lock guard(requester_lock);
  *self.link_to_living = self.next_living;
  if (self.next_living != nullptr) self.next_living->link_to_living = self.link_to_living;
}

void begin_deciding(machine& target) {
  target.monitor_deciding = true;
  attract_attention(target);
}

void pass_barrier() { system_call(SYS_membarrier, MEMBARRIER_CMD_PRIVATE_EXPEDITED); }

void send_signal(machine& target) {
  if (target.signal_in_flight.exchange(true)) return;
  target.signal_sent = true;
  siginfo_t information{};
  information.si_signo = SIGURG;
  information.si_code = SI_QUEUE;
  information.si_value.sival_ptr = &signal_tag;
  system_call(SYS_rt_tgsigqueueinfo, process_id, target.thread_id, SIGURG, &information);
}

void prepare_requests() {
  process_id = getpid();
  if (system_call(SYS_membarrier, MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED) != 0) {
    fatal(
        "the membarrier system call is not available, and preemption needs it (Linux 4.14 or "
        "later, and not forbidden by a seccomp filter)");
  }
}

bool holds_processor(const machine& target) {
  return std::atomic_ref(target.thread->travelling.holds).load(std::memory_order_relaxed) != 0;
}

void request_preemption(machine& target, bool signal) {
  target.thread->preemption_requested.store(true, std::memory_order_relaxed);
  // The end of the last hold looks at the request.
  if (holds_processor(target)) return;
  attract_attention(target);
  if (signal) signal_unless_foreign(target);
}

bool take_processor(machine& target, processor& expected) {
  const scoped_lock guard(requester_lock);
  begin_deciding(target);
  pass_barrier();
  thread_state& thread = *target.thread;
  const thread_mode mode = thread.mode.load(std::memory_order_acquire);
  const bool taken = (mode == thread_mode::foreign_seen || mode == thread_mode::stray) &&
                     !holds_processor(target) && thread.own_processor == &expected;
  if (taken) {
    thread.own_processor = nullptr;
    thread.cache = nullptr;
    expected.owner.store(nullptr, std::memory_order_relaxed);
    if (mode == thread_mode::stray && !target.listed_as_stray) {
      target.listed_as_stray = true;
      target.next_stray = strays;
      strays = &target;
    }
  }
  target.monitor_deciding = false;
  return taken;
}

void chase_strays() {
  for (machine** link = &strays; *link != nullptr;) {
    machine& target = **link;
    if (target.thread->mode.load(std::memory_order_relaxed) == thread_mode::stray) {
      signal_unless_foreign(target);
      link = &target.next_stray;
    } else {
      target.listed_as_stray = false;
      *link = target.next_stray;
    }
  }
}

bool has_strays() { return strays != nullptr; }

bool is_preemption_signal(const siginfo_t& information) {
  return information.si_code == SI_QUEUE && information.si_value.sival_ptr == &signal_tag;
}

void wait_for_monitor(machine& self) {
  spin_until([&] { return !self.monitor_deciding; });
  if (!self.signal_sent) return;
  // A signal that the monitor sends from here on comes with `attention` set anew.
  self.signal_sent = false;
  self.signal_in_flight = false;
  // This one is pending, so it lands on the way back from any system call. Unblocking it also
  // undoes the work of a program that has blocked it behind the runtime's back.
  unblock_preemption_signal();
}

}  // namespace weft::detail
