// The monitor reads the Ps' counters and their threads' modes, and infers how long each goroutine
// has been at what it is doing. So the goroutines never read a clock for its sake.
//
// It looks once a millisecond while any P is busy, sooner when it expects to act, and not at all
// when the program has been idle for a while.

#include "sched/monitor.hpp"

#include <linux/sched.h>
#include <sys/prctl.h>

#include <algorithm>
#include <utility>

#include "os/clock.hpp"
#include "os/service_thread.hpp"
#include "os/settings.hpp"
#include "sched/hooks/signal_channels.hpp"
#include "sched/hooks/signals.hpp"
#include "sched/hooks/trace.hpp"
#include "sched/hooks/watch.hpp"
#include "sched/poller.hpp"
#include "sched/requests.hpp"
#include "sched/scheduler.hpp"

namespace weft::detail::monitor {
namespace {

constexpr nanoseconds shortest_period = 20 * microsecond;
constexpr nanoseconds longest_period = millisecond;
/// Waking the monitor costs a system call, so it does not stop at the first idle moment.
constexpr nanoseconds linger = 20 * millisecond;
/// How long a foreign call keeps a P once the monitor has seen it, if that is wanted and if not.
constexpr nanoseconds wanted_handoff_delay = 10 * microsecond;
constexpr nanoseconds unwanted_handoff_delay = 10 * millisecond;

constexpr nanoseconds signal_scan_period = 10 * millisecond;

struct alignas(block_alignment) {
  /// When the monitor will next look. It is `forever` during a look, so that no call is missed.
  std::atomic<nanoseconds> next_look{forever};
  std::atomic<bool> dormant{false};
  std::atomic<std::uint32_t> calls{0};
  std::atomic<std::uint64_t> handoffs{0};
} constinit shared;

class watcher {
 public:
  /// Says when to look next.
  nanoseconds look() {
    now_ = begin_look();
    next_ = forever;
    period_ = std::min({2 * period_, longest_period, std::max(shortest_period, slice() / 2)});

    if (reap_machines(chase_strays)) plan(now_ + longest_period);
    deliver_signals();
    if (const goroutine_list woken = poller::take_overdue(longest_period / 2); !woken.empty()) {
      global_queue::push(woken, global_queue::lane::woken);
    }
    woken_unclaimed_ = global_queue::has_woken();
    for (processor* each : all_processors()) watch(*each);
    offer_solo();
    // A queue's owner does not always wake a helper, and there may have been no thread before.
    if (idle.processors != 0 && any_runnable()) wake_processor();
    create_wanted_threads();
    if (std::exchange(wants_spare_thread_, false)) create_spare_thread();

    if (has_strays()) last_busy_ = now_;
    if (now_ - last_busy_ < linger) plan(now_ + period_);
    plan(relieve_thread_limit(now_));
    if (last_busy_ == now_ && now_ - last_signal_scan_ >= signal_scan_period) {
      last_signal_scan_ = now_;
      take_over_signals();
    }
    plan(tidy_memory());
    plan(watch_exit(now_));
    plan(watch_diagnostics(now_));
    return next_;
  }

  [[nodiscard]] bool is_dormant() const { return now_ - last_busy_ >= linger; }

 private:
  static nanoseconds slice() { return settings.time_slice.load(std::memory_order_relaxed); }

  /// Whether one goroutine after another is blocking in foreign code.
  [[nodiscard]] bool in_spate() const { return now_ - last_handoff_ < 200 * microsecond; }

  void plan(nanoseconds time) { next_ = std::min(next_, time); }

  void watch(processor& watched) {
    if (watched.idle) {
      watch_unowned_timers(watched);
      return;
    }
    last_busy_ = now_;
    if (machine* owner = watched.owner.load(std::memory_order_acquire)) {
      watch_owned(watched, *owner);
    }
  }

  /// To one P at most, which has taken enough turns lately for a solo to be worth its barrier.
  void offer_solo() {
    if (now_ - last_solo_ < longest_period && !settings.stress) return;
    const std::int64_t enough_turns = settings.stress ? 1 : 256;
    int index = 0;
    for (processor* each : all_processors()) {
      const std::int64_t turns = each->turns.get();
      const bool brisk =
          turns - std::exchange(each->observed.turns_at_offer, turns) >= enough_turns;
      if (brisk && last_solo_ != now_ && each->alone.offer(index, now_)) last_solo_ = now_;
      ++index;
    }
  }

  /// An idle thread usually waits for these. If none does, or it is late, the monitor steps in.
  void watch_unowned_timers(processor& watched) {
    const nanoseconds earliest = watched.timers.earliest();
    if (earliest == forever) return;
    const bool covered = timer_watch_deadline() <= earliest;
    if (const nanoseconds due = covered ? saturating_add(earliest, longest_period) : earliest;
        due > now_) {
      plan(due);
      return;
    }
    global_queue::push(watched.timers.take_due(now_), global_queue::lane::woken);
    plan(watched.timers.earliest());
  }

  void watch_owned(processor& watched, machine& owner) {
    observation& seen = watched.observed;
    if (const auto slices = watched.slices.get(); slices != seen.slice) {
      seen.slice = slices;
      seen.slice_seen = now_;
      seen.requests = 0;
    }
    if (const auto turns = watched.turns.get(); turns != seen.turn) {
      seen.turn = turns;
      seen.turn_seen = now_;
    } else if (!watched.runs_hog() && now_ - seen.turn_seen >= wakeup_slice) {
      watched.hog_protected_until.store(now_, std::memory_order_relaxed);
      watched.hog_turn.store(turns, std::memory_order_relaxed);
    }

    const nanoseconds timer = watched.timers.earliest();
    if (timer <= now_ || woken_unclaimed_) watched.interrupted = true;
    if (timer <= now_) wake_processor();
    if (watch_foreign_call(watched, owner, timer <= now_ || watched.retired)) return;

    const nanoseconds slice_end = watched.retired ? now_ : saturating_add(seen.slice_seen, slice());
    const nanoseconds wakeup = wakeup_deadline(watched, timer);
    if (std::min(slice_end, wakeup) > now_) {
      plan(std::min(slice_end, wakeup));
      return;
    }
    watched.was_interrupted_for_wakeup = slice_end > now_;
    woken_unclaimed_ = false;
    // The goroutine that runs next may be a hog too.
    period_ = std::min(period_, wakeup_slice / 2);
    preempt(watched, owner);
  }

  /// When the P's goroutine must give way to one that has been woken, or will be.
  [[nodiscard]] nanoseconds wakeup_deadline(const processor& watched, nanoseconds timer) const {
    const bool hog = watched.runs_hog();
    const nanoseconds protected_until =
        hog ? watched.hog_protected_until.load() : watched.observed.turn_seen + wakeup_slice;
    // New goroutines do not preempt one that is in its first slice, or a batch of jobs would all be
    // begun before any was finished.
    const bool waiting = woken_unclaimed_ || (hog && watched.has_woken_work()) ||
                         (watched.runs_preempted_hog() &&
                          (watched.has_local_work() || global_queue::has_other_than_hogs()));
    const bool nobody_else = idle.processors == 0 && idle.spinning == 0;
    const nanoseconds due = std::max(protected_until, waiting && nobody_else ? now_ : timer);
    const nanoseconds alarm = watched.runs_preempted_hog() ? watched.alarm_due.load() : 0;
    return due >= alarm ? std::max(due, alarm + alarm_grace) : due;
  }

  /// True if the P was handed off.
  bool watch_foreign_call(processor& watched, machine& owner, bool urgent) {
    thread_mode mode = owner.thread->mode.load(std::memory_order_relaxed);
    if (mode == thread_mode::managed || holds_processor(owner)) return false;
    const bool wanted =
        urgent || watched.has_local_work() || (idle.processors == 0 && any_runnable());

    if (mode == thread_mode::foreign) {
      // The gate overwrites this on its way out, so finding it again means that it is the same
      // call.
      owner.thread->mode.compare_exchange_strong(mode, thread_mode::foreign_seen);
      // A goroutine that makes many short calls should not keep the monitor this busy.
      if (wanted && (in_spate() || now_ - watched.observed.foreign_seen >= period_)) {
        plan(now_ + wanted_handoff_delay);
      }
      watched.observed.foreign_seen = now_;
      return false;
    }
    const nanoseconds delay = wanted ? wanted_handoff_delay : unwanted_handoff_delay;
    if (mode != thread_mode::stray && now_ - watched.observed.foreign_seen < delay) return false;
    if (!take_processor(owner, watched)) return false;

    ++shared.handoffs;
    trace::end_slice(&watched, pause_reason::handed_off);
    wants_spare_thread_ = in_spate() && watched.queue.size() > 1;
    last_handoff_ = now_;
    hand_on(watched);
    // Where one call blocks, the next goroutine's is likely to.
    period_ = shortest_period / 4;
    return true;
  }

  void preempt(processor& watched, machine& owner) {
    const int earlier_requests = watched.observed.requests++;
    watched.interrupted = true;
    // Most code makes a call within microseconds, and that is far cheaper than a signal.
    const bool signal =
        settings.asynchronous_preemption &&
        (earlier_requests != 0 || (settings.stress && watched.observed.slice % 2 == 0));
    request_preemption(owner, signal);
    plan(now_ + std::min(longest_period, shortest_period << std::min(earlier_requests / 8, 6)));
  }

  nanoseconds tidy_memory() {
    // What was freed since the last time needs a round of its own, even if the program is idle.
    if (last_busy_ > last_flush_ && now_ - last_flush_ >= second) {
      last_flush_ = now_;
      flush_idle_caches();
    }
    const nanoseconds next = release_idle_memory(now_);
    if (last_busy_ > last_flush_) return std::min(next, last_flush_ + second);
    return now_ - last_flush_ < 2 * second ? std::min(next, now_ + second) : next;
  }

  /// A woken goroutine is in the global queue, and no P has been interrupted for it in this look.
  bool woken_unclaimed_ = false;
  bool wants_spare_thread_ = false;
  nanoseconds last_handoff_ = 0;
  nanoseconds now_ = 0;
  nanoseconds next_ = forever;
  nanoseconds period_ = shortest_period;
  nanoseconds last_busy_ = steady_now();
  nanoseconds last_solo_ = 0;
  nanoseconds last_flush_ = last_busy_;
  nanoseconds last_signal_scan_ = last_busy_;
};

/// Whether an event would otherwise go unnoticed. While a woken goroutine waits for a P, one is
/// about to stop and poll.
bool must_watch_network() {
  return poller::is_unattended() && !global_queue::has_woken() &&
         std::ranges::all_of(all_processors(),
                             [](const processor* each) { return each->idle || each->runs_hog(); });
}

/// Sleeps unless it has been called since it read `calls`.
void sleep_until(nanoseconds deadline, std::uint32_t calls) {
  poller::lookout& lookout = poller::shared.for_monitor;
  if (!must_watch_network() || !lookout.occupy(&shared)) {
    futex_wait(shared.calls, calls, deadline);
  } else if (shared.calls == calls) {
    lookout.sleep(deadline);
  } else {
    lookout.leave();
  }
}

/// Since Linux 6.12 a thread that asks for a short time slice preempts others as it wakes, where it
/// would otherwise wait for the end of theirs, milliseconds later. Older kernels ignore the
/// request.
void ask_for_prompt_wakeups() {
  // A service manager's filter may well end the process for this call.
  if (prctl(PR_GET_SECCOMP) != 0) return;
  // The kernel's struct sched_attr, whose header clashes with libc's.
  struct {
    std::uint32_t size, policy;
    std::uint64_t flags;
    std::int32_t niceness;
    std::uint32_t priority;
    std::uint64_t slice, deadline, period;
  } attributes{};
  system_call(SYS_sched_getattr, 0, &attributes, sizeof attributes);
  // The threads that the monitor starts must not inherit the slice, but the flag that sees to that
  // would also take away a policy or a priority that the user has given the process.
  if (attributes.policy != SCHED_OTHER || attributes.niceness < 0) return;
  attributes.flags |= SCHED_FLAG_RESET_ON_FORK;
  attributes.slice = 100 * microsecond;
  system_call(SYS_sched_setattr, 0, &attributes);
}

void run() {
  // The default of 50 us is longer than most of the waits here. Machines inherit it.
  prctl(PR_SET_TIMERSLACK, microsecond);
  ask_for_prompt_wakeups();
  for (watcher eyes;;) {
    const std::uint32_t calls = shared.calls;
    shared.next_look = forever;
    // Set before the look: a P that becomes busy either is seen, or sees this.
    shared.dormant = true;
    const nanoseconds next = eyes.look();
    if (!eyes.is_dormant()) shared.dormant = false;
    shared.next_look = next;
    sleep_until(next, calls);
  }
}

}  // namespace

void start() { start_service_thread<run>("weft-monitor"); }

void look_by(nanoseconds deadline) {
  std::atomic_thread_fence(std::memory_order_seq_cst);
  if (deadline >= shared.next_look) return;
  ++shared.calls;
  futex_wake(&shared.calls);
  poller::shared.for_monitor.rouse(&shared);
}

void resume_watching() {
  if (shared.dormant && shared.dormant.exchange(false)) {
    // A goroutine may block again before the monitor has woken.
    update_coarse_time(steady_now());
    look_now();
  }
}

std::uint64_t count_handoffs() { return shared.handoffs; }

}  // namespace weft::detail::monitor
