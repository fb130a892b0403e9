#include "sched/work.hpp"

#include "os/clock.hpp"
#include "sched/idle.hpp"

namespace weft::detail {
namespace {

/// A prime, so that it does not fall in step with a program's own patterns.
constexpr int turns_between_polls = 61;

/// About what it costs to put a thread to sleep and wake it again.
constexpr nanoseconds spin_time = 40 * microsecond;
/// Each look at a victim takes its cache lines away from it.
constexpr nanoseconds time_between_rounds = 3 * microsecond;

/// Queues the due timers of `from` on `own`, the first of them to run next if it is `urgent`.
void run_timers(processor& own, processor& from, nanoseconds now, bool urgent) {
  goroutine_list due = from.timers.take_due(now);
  if (due.empty()) return;
  const bool shareable = due.size() > 1 || own.has_local_work();
  if (urgent) own.push_next(*due.pop_front());
  own.push(due);
  if (!shareable) return;
  std::atomic_thread_fence(std::memory_order_seq_cst);
  wake_processor();
}

void run_own_timers(processor& own, bool urgent) {
  if (own.timers.earliest() != forever) run_timers(own, own, steady_now(), urgent);
}

/// A goroutine in a victim's `run_next` is usually about to run there, with warm caches. It is
/// taken only if the victim has not had a turn since the last round.
struct lingering_goroutine {
  processor* victim = nullptr;
  std::int64_t turn = 0;
};

goroutine* steal_queued(processor& own, processor& victim) {
  run_queue::batch taken;
  const std::uint32_t count = victim.queue.take_half(taken);
  if (count == 0) return nullptr;
  for (std::uint32_t index = 1; index < count; ++index) own.push(*taken[index]);
  return taken[0];
}

goroutine* steal_once(processor& own, nanoseconds now, lingering_goroutine& lingering) {
  if (lingering.victim != nullptr && lingering.victim->turns.get() == lingering.turn) {
    if (goroutine* taken = lingering.victim->take_run_next()) return taken;
  }
  lingering = {};
  const auto victims = all_processors();
  // The clock's low bits are random enough to spread the thieves out.
  const std::size_t start = static_cast<std::size_t>(now) % victims.size();
  for (std::size_t step = 0; step < victims.size(); ++step) {
    processor& victim = *victims[(start + step) % victims.size()];
    if (&victim == &own) continue;
    if (goroutine* taken = steal_queued(own, victim)) return taken;
    if (victim.has_local_work()) lingering = {&victim, victim.turns.get()};
    run_timers(own, victim, now, false);
    if (own.has_local_work()) break;
  }
  return nullptr;
}

}  // namespace

bool poll(thread_state& thread, processor& own) {
  own.turns_until_poll = turns_between_polls;
  const bool interrupted =
      own.interrupted.load(std::memory_order_relaxed) && own.interrupted.exchange(false);
  if (own.retired) {
    own.interrupted = true;
    return false;
  }
  if (thread.preemption_requested.load(std::memory_order_relaxed)) begin_slice(thread, own);
  own.push(global_queue::take(1));
  // Two goroutines that keep waking each other must not keep the rest waiting.
  if (own.queue.size() != 0) own.demote_run_next();
  // The monitor interrupts for a timer that is late already.
  run_own_timers(own, interrupted);
  return true;
}

goroutine* refill(processor& own) {
  run_own_timers(own, false);
  goroutine_list share = global_queue::take(run_queue::capacity / 2);
  const bool shareable = share.size() > 1;
  own.push(share);
  if (shareable) {
    std::atomic_thread_fence(std::memory_order_seq_cst);
    wake_processor();
  }
  return own.queue.pop();
}

goroutine* steal(thread_state& thread, processor& own) {
  lingering_goroutine lingering;
  nanoseconds now = steady_now();
  for (const nanoseconds end = now + spin_time; now < end && !own.retired;) {
    if (goroutine* stolen = steal_once(own, now, lingering)) {
      own.steals.add(1);
      begin_slice(thread, own);
      return stolen;
    }
    const nanoseconds next_round = now + time_between_rounds;
    do {
      if (own.has_local_work() || global_queue::size() != 0 || own.timers.earliest() <= now) {
        if (goroutine* found = next_goroutine(thread, own)) return found;
      }
      relax_cpu();
      now = steady_now();
    } while (now < next_round);
  }
  return nullptr;
}

}  // namespace weft::detail
