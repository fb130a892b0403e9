// The aim is that no P is idle while a goroutine waits, without waking a thread for each goroutine.
//
// Whoever queues a goroutine starts a spinning thread, unless one is spinning already. A spinning
// thread that finds work starts the next. One that gives up stops counting itself, and then looks
// at every queue once more. Each side writes, passes a full barrier and reads what the other wrote,
// so at least one of them notices. A solo P leaves its barrier out. What it queues in the few
// nanoseconds in which a thread gives up then waits for its own next turn, or the monitor's look.
//
// Idle threads form a stack. The few at the bottom sleep for good; the others retire when nobody
// has needed them for a second. One of them also sleeps only until the soonest timer, and one
// watches the network.

#include "sched/idle.hpp"

#include <algorithm>
#include <utility>

#include "os/clock.hpp"
#include "os/intrusive_list.hpp"
#include "os/settings.hpp"
#include "sched/machine.hpp"
#include "sched/monitor.hpp"
#include "sched/poller.hpp"
#include "sched/processor.hpp"

namespace weft::detail {

constinit idle_counts idle;

namespace {

constexpr nanoseconds retirement_delay = second;
/// How long goroutines may wait for a thread, with none of them getting one, before the limit is
/// taken to be the cause of a deadlock.
constexpr nanoseconds limit_patience = 2 * second;

struct alignas(block_alignment) {
  thread_lock lock;
  intrusive_list<processor> processors WEFT_GUARDED_BY(lock);
  intrusive_list<processor> wanting_thread WEFT_GUARDED_BY(lock);
  intrusive_list<machine> machines WEFT_GUARDED_BY(lock);
  int idle_machines WEFT_GUARDED_BY(lock) = 0;
  /// Counts those that the monitor has yet to start.
  int threads WEFT_GUARDED_BY(lock) = 0;
  /// A P has gone without a thread since the monitor last looked.
  bool starved WEFT_GUARDED_BY(lock) = false;
  machine* timer_watcher WEFT_GUARDED_BY(lock) = nullptr;
  std::atomic<nanoseconds> watch_deadline{forever};
  std::atomic<int> active_processors{0};
} constinit pool;

void make_idle(processor& released) WEFT_REQUIRES(pool.lock) {
  released.drain();
  released.idle = true;
  if (released.retired) return;
  pool.processors.push_front(released);
  ++idle.processors;
}

processor* take_idle() WEFT_REQUIRES(pool.lock) {
  processor* taken = pool.processors.pop_front();
  if (taken == nullptr) return nullptr;
  taken->idle = false;
  --idle.processors;
  monitor::resume_watching();
  return taken;
}

void unlist(machine& woken) WEFT_REQUIRES(pool.lock) {
  pool.machines.remove(woken);
  --pool.idle_machines;
  woken.idle = false;
  if (pool.timer_watcher == &woken) {
    pool.timer_watcher = nullptr;
    pool.watch_deadline = forever;
  }
}

/// No thread is to be had, so only a goroutine that has kept one can use the P.
void go_without_thread(processor& unused, bool spinning) {
  if (spinning) --idle.spinning;
  unused.drain();
  pool.lock.lock();
  pool.starved = true;
  // Under the lock, so that a goroutine queued meanwhile finds the P idle.
  goroutine* runnable = unused.retired ? nullptr : global_queue::take_one_with_thread();
  if (runnable == nullptr) make_idle(unused);
  pool.lock.unlock();
  if (runnable != nullptr) offer(*runnable->kept_thread, unused, false);
  monitor::resume_watching();
}

void find_thread_for(processor& given, bool spinning) {
  pool.lock.lock();
  if (machine* woken = pool.machines.front()) {
    if (woken->next != nullptr && poller::shared.for_idle_thread.holds(woken)) woken = woken->next;
    unlist(*woken);
    pool.lock.unlock();
    offer(*woken, given, spinning);
  } else if (pool.threads < settings.thread_limit) {
    ++pool.threads;
    given.wants_spinning_thread = spinning;
    pool.wanting_thread.push_front(given);
    pool.lock.unlock();
    monitor::look_now();
  } else {
    pool.lock.unlock();
    go_without_thread(given, spinning);
  }
}

struct sleep_plan {
  nanoseconds timer = forever;
  nanoseconds retirement = forever;
  bool watches_network = false;
};

sleep_plan enlist(machine& self) WEFT_REQUIRES(pool.lock) {
  sleep_plan plan;
  plan.watches_network =
      poller::is_active() && idle.processors != 0 && poller::shared.for_idle_thread.occupy(&self);
  if (pool.threads > settings.thread_limit) {
    plan.retirement = 0;
  } else if (pool.idle_machines >= settings.processors && !plan.watches_network) {
    plan.retirement = steady_now() + retirement_delay;
  }
  if (const nanoseconds timer = earliest_timer();
      timer < pool.watch_deadline && idle.processors != 0) {
    pool.timer_watcher = &self;
    pool.watch_deadline = plan.timer = timer;
  }
  pool.machines.push_front(self);
  ++pool.idle_machines;
  self.idle = true;
  return plan;
}

/// True if it has seen an offer. It may return early.
bool sleep_as_planned(machine& self, const sleep_plan& plan) {
  const nanoseconds deadline = std::min(plan.timer, plan.retirement);
  if (!plan.watches_network) return self.wakeup.wait_briefly(deadline);
  if (poller::shared.for_idle_thread.sleep(deadline) && idle.processors == 0) monitor::look_now();
  return false;
}

/// False if the offer is of no P, which dismisses the thread.
bool accept_offer(const machine& self) {
  if (self.offered != nullptr) attach(*self.offered);
  return self.offered != nullptr;
}

bool take_idle_and_spin(machine& self) WEFT_REQUIRES(pool.lock) {
  processor* taken = take_idle();
  if (taken == nullptr) return false;
  attach(*taken);
  self.spinning = true;
  ++idle.spinning;
  return true;
}

}  // namespace

void start_spinning_thread() {
  int none = 0;
  if (!idle.spinning.compare_exchange_strong(none, 1)) return;
  pool.lock.lock();
  processor* taken = take_idle();
  // Under the lock: whoever makes a P idle next looks at the queues after this.
  if (taken == nullptr) --idle.spinning;
  pool.lock.unlock();
  if (taken != nullptr) find_thread_for(*taken, true);
}

bool begin_spinning(machine& self) {
  if (self.spinning) return true;
  // More thieves than half the busy Ps would mostly get in each other's way.
  if (2 * idle.spinning >= pool.active_processors - idle.processors) return false;
  self.spinning = true;
  ++idle.spinning;
  return true;
}

void stop_spinning(machine& self) {
  if (!self.spinning) return;
  self.spinning = false;
  --idle.spinning;
  // This thread may be about to run a hog, so another takes over the network.
  if (any_runnable() || poller::is_unattended()) wake_processor();
}

bool sleep_until_needed(machine& self) {
  pool.lock.lock();
  if (this_thread().own_processor != nullptr) make_idle(detach());
  if (self.spinning) --idle.spinning;
  self.spinning = false;
  for (;;) {
    // A thread that is still spinning will make this last look itself.
    const bool has_work = idle.spinning == 0 && any_runnable();
    if (has_work && take_idle_and_spin(self)) break;
    const sleep_plan plan = enlist(self);
    pool.lock.unlock();

    if (sleep_as_planned(self, plan)) return accept_offer(self);
    pool.lock.lock();
    if (!self.idle) {
      // An offer is on its way.
      pool.lock.unlock();
      self.wakeup.wait();
      return accept_offer(self);
    }

    unlist(self);
    const nanoseconds now = steady_now();
    if (now >= plan.timer && take_idle_and_spin(self)) break;
    if (now >= plan.retirement) {
      --pool.threads;
      pool.lock.unlock();
      return false;
    }
  }
  pool.lock.unlock();
  return true;
}

void hand_on(processor& released) {
  if (!released.retired && (released.has_local_work() || global_queue::size() != 0)) {
    find_thread_for(released, false);
    return;
  }
  {
    const scoped_lock guard(pool.lock);
    make_idle(released);
  }
  if (any_runnable() || poller::is_unattended()) wake_processor();
}

processor* take_idle_processor() {
  if (idle.processors == 0) return nullptr;
  const scoped_lock guard(pool.lock);
  return take_idle();
}

void set_active_processors(int count) {
  {
    const scoped_lock guard(pool.lock);
    create_processors(count);
    pool.active_processors = count;
    int index = 0;
    for (processor* each : all_processors()) {
      const bool retired = index++ >= count;
      if (each->retired.exchange(retired) == retired) continue;
      each->interrupted = true;
      if (!each->idle) continue;
      if (retired) {
        pool.processors.remove(*each);
        --idle.processors;
      } else {
        make_idle(*each);
      }
    }
  }
  if (any_runnable()) wake_processor();
  monitor::look_now();
}

bool retirement_pending() {
  return std::ranges::any_of(all_processors(),
                             [](const processor* each) { return each->retired && !each->idle; });
}

void retire_surplus_threads() {
  const scoped_lock guard(pool.lock);
  while (pool.threads > settings.thread_limit) {
    machine* surplus = pool.machines.front();
    if (surplus == nullptr) return;
    unlist(*surplus);
    --pool.threads;
    surplus->offered = nullptr;
    surplus->wakeup.set();
    poller::shared.for_idle_thread.rouse(surplus);
  }
}

thread_counts count_threads() {
  const scoped_lock guard(pool.lock);
  return {pool.threads, pool.idle_machines};
}

nanoseconds timer_watch_deadline() { return pool.watch_deadline; }

void create_wanted_threads() {
  for (;;) {
    pool.lock.lock();
    processor* wanting = pool.wanting_thread.pop_front();
    pool.lock.unlock();
    if (wanting == nullptr) return;
    if (create_machine(wanting, wanting->wants_spinning_thread)) continue;

    pool.lock.lock();
    const int threads = --pool.threads;
    pool.lock.unlock();
    if (threads == 0) fatal("the system refuses to start a thread for goroutines to run on");
    // The system's limit is lower than ours.
    settings.thread_limit = threads;
    go_without_thread(*wanting, wanting->wants_spinning_thread);
  }
}

void create_spare_thread() {
  pool.lock.lock();
  const bool wanted = pool.idle_machines == 0 && pool.threads < settings.thread_limit;
  if (wanted) ++pool.threads;
  pool.lock.unlock();
  if (!wanted || create_machine(nullptr, false)) return;
  const scoped_lock guard(pool.lock);
  --pool.threads;
}

nanoseconds relieve_thread_limit(nanoseconds now) {
  static constinit nanoseconds stuck_since = forever;
  static constinit std::size_t taken = 0;

  pool.lock.lock();
  const bool starved = std::exchange(pool.starved, false);
  const int threads = pool.threads;
  pool.lock.unlock();
  if (!starved && stuck_since == forever) return forever;

  const global_queue::progress progress = global_queue::progress_without_threads();
  if (!progress.waiting || progress.taken != taken) stuck_since = forever;
  taken = progress.taken;
  if (!progress.waiting) return forever;
  stuck_since = std::min(stuck_since, now);
  if (starved && now - stuck_since >= limit_patience) {
    stuck_since = forever;
    settings.thread_limit = 2 * threads;
    warn(
        "all %d threads are blocked and no other goroutine has run for 2 s; raising the thread "
        "limit to %d (see set_max_threads)",
        threads, 2 * threads);
    wake_processor();
  }
  return now + 10 * millisecond;
}

void flush_idle_caches() {
  const scoped_lock guard(pool.lock);
  for (processor* each : all_processors()) {
    if (each->idle) each->cache.flush();
  }
}

}  // namespace weft::detail
