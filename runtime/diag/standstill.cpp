// A stop of the world (world/stop.cpp) waits for safe points, so it never ends beside a nosplit
// loop, and it needs a runtime that is in working order. A dump needs neither: return addresses
// can be found from any instruction. So a standstill signals each machine, which notes where it
// was and waits in the handler.
//
// A signal would cut a system call short. So in an inspection a thread that is behind the gate is
// described by the gate's record instead, and is kept from coming back by the handshake of
// sched/requests.cpp, which the standstill leaves undecided until it ends.
//
// In the middle of a context switch a thread belongs to neither goroutine. So at first one that is
// inside the runtime lets the signal pass, and soon comes to a checkpoint or to other code.

#include "diag/standstill.hpp"

#include <algorithm>

#include "os/clock.hpp"
#include "sched/requests.hpp"
#include "stack/segment.hpp"

namespace weft::detail {
namespace {

constexpr nanoseconds round_time = 50 * microsecond;
constexpr int rounds_to_leave_runtime = 10;
/// A thread does not answer while it is in another signal handler.
constexpr nanoseconds patience = second;
constexpr nanoseconds time_to_die = second;

struct {
  /// Changes when one begins and when it ends.
  std::atomic<std::uint32_t> number{0};
  std::atomic<nanoseconds> end{0};
  std::atomic<bool> insistent{false};
} constinit current;

bool is_in_force() {
  const nanoseconds end = current.end;
  return end != 0 && kernels_steady_now() < end;
}

void wait_for_end(std::uint32_t number) {
  while (current.number == number && is_in_force()) {
    futex_wait(current.number, number,
               std::min(current.end.load(), kernels_steady_now() + time_to_die));
  }
}

/// A dying process does not wait for ever, since the thread that has crashed may be the holder.
[[clang::no_thread_safety_analysis]] bool take(thread_lock& lock, standstill::occasion why) {
  if (why == standstill::occasion::inspection) {
    lock.lock();
    return true;
  }
  for (const nanoseconds end = kernels_steady_now() + patience; !lock.try_lock();) {
    if (kernels_steady_now() > end) return false;
    sleep_thread_until(kernels_steady_now() + round_time);
  }
  return true;
}

void describe_behind_gate(machine& target, std::uint32_t number) {
  const thread_state& thread = *target.thread;
  position& where = target.still.where;
  where.describe(thread);
  where.frame = frame_of_gate(*reinterpret_cast<const gate_record*>(where.system_begin));
  where.behind_gate = true;
  // It may just have come back, as far as the checkpoint.
  if (where.stack == thread.checkpoint_segment) where.stack = where.stack->previous;
  target.still.running = thread.running;
  target.still.number = number;
}

}  // namespace

// The analysis cannot follow a lock that is held for an object's lifetime, if it could be had. It
// keeps standstills apart, and with it no machine starts or ends and no P is handed off.

[[clang::no_thread_safety_analysis]] standstill::standstill(occasion why)
    : why_(why), has_lock_(take(requester_lock, why)), machines_(first_machine()) {
  current.insistent = false;
  number_ = ++current.number;
  if (machine* own = this_thread().own_machine) own->still.number = number_;
  current.end = forever;

  const nanoseconds end = kernels_steady_now() + patience;
  for (int round = 0; !take_round(round == 0) && kernels_steady_now() < end; ++round) {
    current.insistent = round >= rounds_to_leave_runtime;
    sleep_thread_until(kernels_steady_now() + round_time);
  }
}

[[clang::no_thread_safety_analysis]] standstill::~standstill() {
  for (machine* each = machines_; each != nullptr; each = each->next_living) {
    each->monitor_deciding = false;
  }
  if (why_ == occasion::death) {
    current.end = kernels_steady_now() + time_to_die;
  } else {
    current.end = 0;
    ++current.number;
    futex_wake_all(&current.number);
  }
  if (has_lock_) requester_lock.unlock();
}

/// True if every machine was still.
[[clang::no_thread_safety_analysis]] bool standstill::take_round(bool first) {
  // A context switch wipes the poison off the guard, so each round puts it back.
  for (machine* each = machines_; each != nullptr; each = each->next_living) {
    if (!holds(*each)) begin_deciding(*each);
  }
  if (first) pass_barrier();

  bool all_still = true;
  for (machine* each = machines_; each != nullptr; each = each->next_living) {
    if (holds(*each)) continue;
    if (why_ == occasion::inspection && is_foreign(each->thread->mode)) {
      describe_behind_gate(*each, number_);
    } else {
      send_signal(*each);
      all_still = false;
    }
  }
  return all_still;
}

bool standstill::holds(const machine& target) const { return target.still.number == number_; }

void stand_still_if_asked(const ucontext_t& context) {
  const thread_state& thread = this_thread();
  machine* own = thread.own_machine;
  if (own == nullptr || !is_in_force()) return;
  const std::uint32_t number = current.number;
  const bool may_be_switching =
      thread.claimed != nullptr && !own->resting && is_runtime_code(program_counter_of(context));
  if (own->still.number == number || (may_be_switching && !current.insistent)) return;

  own->still.where.describe(thread);
  own->still.where.frame = frame_of_signal(context);
  own->still.running = thread.running;
  own->still.number = number;
  wait_for_end(number);
}

void outwait_standstill() { wait_for_end(current.number); }

}  // namespace weft::detail
