#include "sched/work.hpp"

#include <algorithm>
#include <utility>

#include "os/clock.hpp"
#include "os/settings.hpp"
#include "sched/alarm.hpp"
#include "sched/hooks/exit.hpp"
#include "sched/hooks/trace.hpp"
#include "sched/idle.hpp"
#include "sched/monitor.hpp"
#include "sched/poller.hpp"

namespace weft::detail {
namespace {

/// A prime, so that it does not fall in step with a program's own patterns.
constexpr int turns_between_polls = 61;

/// About what it costs to put a thread to sleep and wake it again.
constexpr nanoseconds longest_spin = 40 * microsecond;
/// What it costs the two cores to move work between them: once, and for each goroutine.
constexpr nanoseconds cost_of_theft = 4 * microsecond;
constexpr nanoseconds cost_of_moving_one = 600;
constexpr nanoseconds longest_theft_delay = 128 * microsecond;
/// Each look at a victim takes its cache lines away from it.
constexpr nanoseconds time_between_rounds = 3 * microsecond;

constexpr nanoseconds nap = 50 * microsecond;

/// How long other goroutines may keep a P from a waiting hog.
constexpr nanoseconds longest_wait_for_hogs = millisecond;

/// How long a busy P leaves the network alone.
constexpr nanoseconds time_between_network_polls = 100 * microsecond;

bool is_hog_overdue(const processor& own) {
  return global_queue::has_hog() && steady_now() - own.hog_left >= longest_wait_for_hogs;
}

/// The first of them runs next if it is `urgent`.
void queue_all(processor& own, goroutine_list added, bool urgent) {
  if (added.empty()) return;
  const bool shareable = added.size() > 1 || own.has_local_work();
  if (urgent) own.push_next(*added.pop_front());
  own.push(added);
  if (!shareable) return;
  std::atomic_thread_fence(std::memory_order_seq_cst);
  wake_processor();
}

/// The same for those that a timer or the network has woken.
void queue_woken(processor& own, goroutine_list woken, bool urgent) {
  if (is_exiting() && !woken.empty()) [[unlikely]] {
    // That queue sets aside those that must not run any more.
    global_queue::push(woken, global_queue::lane::woken);
  } else {
    queue_all(own, woken, urgent);
  }
}

void run_own_timers(processor& own, bool urgent) {
  if (own.timers.earliest() != forever) queue_woken(own, own.timers.take_due(steady_now()), urgent);
}

/// A goroutine in a victim's `run_next` is usually about to run there, with warm caches. It is
/// taken only if the victim has not had a turn since the last round.
struct lingering_goroutine {
  processor* victim = nullptr;
  std::int64_t turn = 0;
  /// One has been run by its own P instead.
  bool has_escaped = false;
};

goroutine* steal_queued(processor& own, processor& victim) {
  if (victim.queue.size() == 0) return nullptr;
  run_queue::batch taken;
  const std::uint32_t count = (solo::visit(victim.alone), victim.queue.take_half(taken));
  if (count == 0) return nullptr;
  trace::steal(own, victim);
  for (std::uint32_t index = 1; index < count; ++index) own.push(*taken[index]);
  return taken[0];
}

goroutine* steal_once(processor& own, nanoseconds now, lingering_goroutine& lingering) {
  if (lingering.victim != nullptr && lingering.victim->turns.get() == lingering.turn) {
    const solo::visit visit(lingering.victim->alone);
    if (goroutine* taken = lingering.victim->run_next.exchange(nullptr)) {
      trace::steal(own, *lingering.victim);
      return taken;
    }
  }
  lingering.has_escaped |= std::exchange(lingering.victim, nullptr) != nullptr;
  const auto victims = all_processors();
  // The clock's low bits are random enough to spread the thieves out.
  const std::size_t start = static_cast<std::size_t>(now) % victims.size();
  for (std::size_t step = 0; step < victims.size(); ++step) {
    processor& victim = *victims[(start + step) % victims.size()];
    if (&victim == &own) continue;
    if (goroutine* taken = steal_queued(own, victim)) return taken;
    if (victim.has_local_work()) lingering = {&victim, victim.turns.get(), lingering.has_escaped};
    queue_woken(own, victim.timers.take_due(now), false);
    if (own.has_local_work()) break;
  }
  return nullptr;
}

/// Looks for work of the P's own until `end`, and for others' too from `first_theft`.
goroutine* search(thread_state& thread, processor& own, nanoseconds first_theft, nanoseconds end) {
  lingering_goroutine lingering;
  nanoseconds now = steady_now();
  // A plain thread that sends gets further without a receiver that is woken for each value.
  const nanoseconds first_global_look = std::min(first_theft, now + longest_spin / 4);
  while (now < end && !own.retired) {
    if (goroutine* stolen = now >= first_theft ? steal_once(own, now, lingering) : nullptr) {
      own.steals.add(1);
      begin_slice(thread, own);
      return stolen;
    }
    if (poller::is_active()) queue_woken(own, poller::take_ready(), false);
    const nanoseconds next_round = now + time_between_rounds;
    do {
      if (own.has_local_work() || own.timers.earliest() <= now ||
          (now >= first_global_look && global_queue::size() != 0)) {
        if (goroutine* found = next_goroutine(thread, own)) return found;
      }
      relax_cpu();
      now = steady_now();
    } while (now < next_round);
  }
  // That P keeps up by itself, but would wake this thread again at once if it stopped counting as a
  // spinning one.
  if (lingering.has_escaped) sleep_thread_until(std::min(now + nap, own.timers.earliest()));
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
  const bool slice_ended = thread.preemption_requested.load(std::memory_order_relaxed);
  if (slice_ended) begin_slice(thread, own);
  const bool for_wakeup = slice_ended && own.was_interrupted_for_wakeup.exchange(false);

  // The monitor interrupts for goroutines that are late already, so those go first.
  const bool urgent = interrupted && global_queue::has_woken();
  if (!urgent) queue_all(own, global_queue::take(1), false);
  if (!interrupted) run_own_timers(own, false);
  // Two goroutines that keep waking each other must not keep the rest waiting.
  if (!for_wakeup && (slice_ended || own.queue.size() != 0)) own.demote_run_next();
  if (urgent) queue_all(own, global_queue::take(run_queue::capacity / 2), true);
  if (interrupted) run_own_timers(own, true);
  if (poller::is_active())
    queue_woken(own, poller::take_overdue(time_between_network_polls), false);

  // Goroutines that pass one slice between them keep the P until it ends.
  if (own.run_next.load(std::memory_order_relaxed) == nullptr && own.queue.size() != 0 &&
      is_hog_overdue(own)) {
    if (goroutine* hog = global_queue::take_hog()) own.push_next(*hog);
  }
  return true;
}

void begin_hog_turn(processor& own) {
  const nanoseconds now = steady_now();
  const nanoseconds slice = settings.time_slice.load(std::memory_order_relaxed);
  // If the others have all blocked, they are not competing for the P's time.
  const bool contested = own.has_local_work() || global_queue::has_other_than_hogs();
  const nanoseconds protection = std::max(wakeup_slice, contested ? now - own.hog_left : 0);
  const nanoseconds until = now + std::min(protection, slice);
  own.hog_protected_until.store(until, std::memory_order_relaxed);
  own.preempted_turn.store(own.turns.get(), std::memory_order_relaxed);
  own.hog_turn.store(own.turns.get(), std::memory_order_release);
  const nanoseconds due = contested ? until : std::max(until, own.timers.earliest());
  const bool alarmed = due < now + slice && idle.processors == 0 && set_alarm(this_thread(), due);
  own.alarm_due.store(alarmed ? due : 0, std::memory_order_relaxed);
  const nanoseconds backstop = alarmed ? due + alarm_grace : due;
  monitor::look_by(poller::is_unattended() ? until : backstop);
}

goroutine* refill(processor& own) {
  run_own_timers(own, false);
  queue_all(own, global_queue::take(run_queue::capacity / 2), false);
  if (poller::is_active() && own.queue.size() == 0) {
    queue_woken(own, poller::take_ready(), false);
    // The network may never run dry.
    if (goroutine* hog = is_hog_overdue(own) ? global_queue::take_hog() : nullptr) return hog;
  }
  goroutine* queued = own.queue.pop();
  return queued != nullptr ? queued : global_queue::take_hog();
}

goroutine* steal(thread_state& thread, processor& own) {
  const nanoseconds now = steady_now();
  // Goroutines that do little but wake each other run fastest on one P. So when what it found last
  // was over at once, a thief leaves the others alone for a while, and longer each time.
  const nanoseconds worked = now - own.found_work_at;
  const std::int64_t turns = own.turns.get() - own.found_work_turn;
  const bool slight =
      worked < std::min(cost_of_theft + turns * cost_of_moving_one, longest_theft_delay);
  own.theft_delay =
      slight ? std::clamp(2 * own.theft_delay, cost_of_theft, longest_theft_delay) : 0;
  const nanoseconds first_theft = now + own.theft_delay;
  // A spin that finds nothing halves the next, so that a P which is seldom needed costs little.
  const nanoseconds end = first_theft + std::max(own.spin_time, 2 * time_between_rounds);
  goroutine* found = search(thread, own, first_theft, end);
  // A sleeper is no reason to spin, since an idle thread wakes for timers anyway.
  const bool paid = found != nullptr && found->paused_for != pause_reason::sleep;
  own.spin_time = paid ? longest_spin : own.spin_time / 2;
  own.found_work_at = found != nullptr ? steady_now() : 0;
  own.found_work_turn = own.turns.get();
  return found;
}

}  // namespace weft::detail
