// The stopper publishes what it wants stopped, passes the barrier of sched/requests.cpp, and
// then looks at each thread. It need not look at goroutines, because a thread announces one
// before it switches to it, and then checks that it is not stopped. A thread is settled if it
//
//   has claimed no goroutine     it may go on scheduling, but can resume nothing that is stopped;
//   is resting                   its goroutine is asleep with it, or waits in place at a
//   checkpoint,
//                                and it looks at the request before it moves on;
//   is behind the gate           it is then frozen: it goes on running, and waits at the checkpoint
//                                by which every way back into managed code leads.
//
// Any other is poisoned and signalled, again and again. The stopper does that itself, because
// waking the monitor would take longer than the whole stop. Nothing is requeued and no P changes
// hands, so a stop leaves the schedule as it found it.
//
// A thread in a harmless routine has passed no gate, and would pass none on its way back. Changing
// its return address would trip the unwinder, and would leave memmove shuffling pointers under the
// collector. So it waits in the signal handler, unless it may be inside malloc
// (world/harmless.cpp).

#include "world/stop.hpp"

#include <algorithm>
#include <array>
#include <cinttypes>
#include <utility>

#include "os/clock.hpp"
#include "os/settings.hpp"
#include "sched/hooks/pause.hpp"
#include "sched/requests.hpp"
#include "world/hooks/symbols.hpp"
#include "world/map_lookup.hpp"
#include "world/stack_walk.hpp"

namespace weft::detail {
namespace {

/// Time enough for a signal to arrive, even in a virtual machine, if its thread has a CPU.
constexpr nanoseconds spin_time = 30 * microsecond;
constexpr nanoseconds shortest_sleep = 20 * microsecond;
constexpr nanoseconds longest_sleep = millisecond;
/// How long the others stay stopped for the sake of a goroutine that refuses to be.
constexpr nanoseconds first_attempt_time = 10 * millisecond;
constexpr nanoseconds longest_attempt_time = 200 * millisecond;
constexpr nanoseconds patience_with_assembly = 20 * millisecond;
constexpr nanoseconds patience = 2 * second;
/// How long an overdue thread is given to say where it is.
constexpr nanoseconds time_to_answer = 100 * millisecond;

bool is_settling(const machine& target) {
  return target.resting || target.thread->claimed == nullptr || is_foreign(target.thread->mode);
}

/// Asks again, in every way that may help.
void urge(machine& target, bool foreign) WEFT_REQUIRES(requester_lock) {
  const bool overdue = requested_stop.waited == impatience::overdue;
  const bool holding = holds_processor(target);
  // The end of the last hold looks only at this.
  if (holding) target.thread->preemption_requested.store(true, std::memory_order_relaxed);
  if (foreign) {
    if (overdue) target.culprit = find_culprit(position_behind_gate(*target.thread));
  } else if (settings.asynchronous_preemption && (!holding || overdue)) {
    send_signal(target);
  }
}

void complain(const stop::laggard& late) {
  std::array<char, 256> name{"a function that could not be found"};
  if (find_map(late.address)) name_function(late.address, name);
  const char* scope = kind_of_hold(late.address, late.holding);
  warn("a stop has waited 2 s for goroutine %" PRIu64 ", which is in %s%s", late.id, scope,
       name.data());
}

}  // namespace

stop::stop(const goroutine* subject) : subject_(subject) {
  request();
  const nanoseconds start = steady_now();
  nanoseconds attempt_time = first_attempt_time;
  nanoseconds attempt_end = start + attempt_time;
  bool complained = false;
  for (int round = 0;; ++round) {
    const std::uint32_t arrived = arrivals();
    const std::optional<laggard> late = take_round(round == 0);
    if (!late) break;
    if (late->settling) continue;

    const nanoseconds now = steady_now();
    if (now - start > patience_with_assembly) {
      requested_stop.waited =
          now - start > patience && !complained ? impatience::overdue : impatience::some;
    }
    const bool answered = late->address != 0 || now - start > patience + time_to_answer;
    if (requested_stop.waited == impatience::overdue && answered) {
      complain(*late);
      complained = true;
    }
    if (late->holding && subject_ == nullptr && now > attempt_end) {
      // It may be waiting for one that has stopped.
      withdraw();
      sleep_thread_until(now + longest_sleep);
      request();
      attempt_time = std::min(2 * attempt_time, longest_attempt_time);
      attempt_end = now + attempt_time;
      round = -1;
      continue;
    }
    futex_wait(arrivals(), arrived,
               now + std::min(longest_sleep, shortest_sleep << std::min(round / 8, 6)));
  }
  requested_stop.waited = impatience::none;
}

stop::~stop() { withdraw(); }

void stop::request() {
  await_departures();
  requested_stop.subject =
      subject_ != nullptr ? static_cast<const void*>(subject_) : &requested_stop;
}

void stop::withdraw() {
  while (stopped_ != nullptr) {
    machine& each = *std::exchange(stopped_, stopped_->next_stopped);
    each.stopped = nullptr;
    each.thread->frozen = freeze::no;
  }
  requested_stop.subject = nullptr;
  release_threads();
}

const goroutine* stop::pending_on(const machine& target) const {
  const goroutine* claimed = target.thread->claimed.load(std::memory_order_acquire);
  const bool wanted = subject_ != nullptr ? claimed == subject_ : target.thread != &this_thread();
  return wanted && target.stopped == nullptr ? claimed : nullptr;
}

/// Call after the barrier. True if the machine needs no more attention.
bool stop::settle(machine& target) {
  if (pending_on(target) == nullptr) return true;
  thread_state& thread = *target.thread;
  const bool resting = target.resting.load(std::memory_order_acquire);
  if (!resting && !target.monitor_deciding) return false;
  const bool foreign = !resting && is_foreign(thread.mode.load(std::memory_order_acquire));
  if (!resting && !(foreign && thread.may_be_interrupted())) {
    urge(target, foreign);
    return false;
  }

  // What has been seen may have been another goroutine's doing.
  target.stopped = pending_on(target);
  if (target.stopped == nullptr) return true;
  target.culprit = 0;
  target.next_stopped = std::exchange(stopped_, &target);
  if (foreign) {
    target.where = position_behind_gate(thread);
    thread.frozen = freeze::yes;
  }
  return true;
}

std::optional<stop::laggard> stop::take_round(bool first) {
  const scoped_lock guard(requester_lock);
  bool any_marked = false;
  for (machine* each = first_machine(); each != nullptr; each = each->next_living) {
    if (pending_on(*each) == nullptr || each->resting) continue;
    each->thread->frozen = freeze::maybe;
    begin_deciding(*each);
    any_marked = true;
    // It cannot get into foreign code without a checkpoint, so the signal need not wait for the
    // barrier, which takes as long again.
    if (each->thread->alarm_set) urge(*each, false);
  }
  if (first || any_marked) pass_barrier();

  const machine* late = nullptr;
  for (machine* each = first_machine(); each != nullptr; each = each->next_living) {
    if (!settle(*each)) late = each;
    if (!each->monitor_deciding) continue;
    if (each->thread->frozen == freeze::maybe) each->thread->frozen = freeze::no;
    each->monitor_deciding = false;
  }
  if (late == nullptr) {
    // A goroutine that its thread has left gets its context a moment later.
    const bool in_between = subject_ != nullptr && stopped_ == nullptr && subject_->is_on_thread();
    return in_between ? std::optional(laggard{subject_->id}) : std::nullopt;
  }

  const bool holding = holds_processor(*late);
  const nanoseconds end = steady_now() + spin_time;
  while (!holding && !is_settling(*late) && steady_now() < end) relax_cpu();
  const goroutine* running = late->thread->claimed;
  return laggard{running != nullptr ? running->id : 0, late->culprit, holding,
                 late->resting || running == nullptr};
}

}  // namespace weft::detail
