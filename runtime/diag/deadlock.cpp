// A false report would kill a healthy program, so every doubt counts against one. The process is
// deadlocked if, over a time in which no P had a turn and no plain thread came or went from a wait:
//
//   the kernel counts no thread but the runtime's and those that are blocked here;
//   every machine is idle, or asleep with a goroutine that waits;
//   nothing is runnable, and no blocked thread has been woken;
//   nobody waits for a time, a descriptor or a signal.
//
// The threads are counted first. From then on only the monitor, a timer, the network or a signal
// could wake anything.

#include "sched/hooks/deadlock.hpp"

#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <new>

#include "diag/last_words.hpp"
#include "diag/text.hpp"
#include "os/clock.hpp"
#include "os/hooks/sanitizers.hpp"
#include "os/intrusive_list.hpp"
#include "os/own_status.hpp"
#include "os/service_thread.hpp"
#include "os/settings.hpp"
#include "sched/blocked_call.hpp"
#include "sched/hooks/lifetime.hpp"
#include "sched/hooks/signal_channels.hpp"
#include "sched/monitor.hpp"
#include "sched/scheduler.hpp"
#include "world/goroutine_blocks.hpp"
#include "world/hooks/symbols.hpp"

namespace weft::detail {
namespace {

constexpr int deadlock_status = 2;
/// A wait that is over sooner costs nothing extra.
constexpr nanoseconds short_wait = 100 * millisecond;
/// Nothing tells the runtime when a plain thread ends, so it asks, more and more seldom.
constexpr nanoseconds longest_interval = 4 * second;

struct blocked_thread {
  blocked_thread* next = nullptr;
  blocked_thread* previous = nullptr;
  const blocked_call& call;
  int id;
  pause_reason reason;
  call_stack stack{};
};

struct blocked_threads {
  thread_lock lock;
  intrusive_list<blocked_thread> threads WEFT_GUARDED_BY(lock);
  std::atomic<std::int64_t> changes{0};
};
constinit blocked_threads blocked;

/// Grows whenever anything runs.
std::int64_t count_activity() {
  std::int64_t count = blocked.changes;
  for (const processor* each : all_processors()) count += each->turns.get();
  return count;
}

bool has_busy_processor() {
  return !std::ranges::all_of(all_processors(),
                              [](const processor* each) { return each->idle.load(); });
}

/// Whether it may end by itself. A sleep without end is taken to be meant.
bool is_for_outside_world(pause_reason reason) {
  return reason == pause_reason::network || reason == pause_reason::sleep;
}

bool has_thread_at_large() WEFT_REQUIRES(blocked.lock) {
  // ThreadSanitizer starts a thread of its own along with the process's second.
  long known = service_threads + count_threads().all;
  for (const auto* each = blocked.threads.front(); each != nullptr; each = each->next) ++known;
  if (sanitizers::checks_threads() && has_started()) ++known;
  return own_status("Threads") != known;
}

bool has_goroutine_that_may_go_on() {
  const auto may_go_on = [](const goroutine& block) {
    return is_alive(block) &&
           (block.state != goroutine_state::waiting || is_for_outside_world(block.paused_for));
  };
  // A server is often quiet, and it is usually the same one among its million that listens.
  static constinit const goroutine* witness = nullptr;
  if (witness != nullptr && may_go_on(*witness)) return true;
  witness = nullptr;
  for_each_block([&](const goroutine& each) { witness = may_go_on(each) ? &each : witness; });
  return witness != nullptr;
}

bool may_be_woken() WEFT_REQUIRES(blocked.lock) {
  const thread_counts machines = count_threads();
  if (machines.all != machines.idle + count_held_threads() || earliest_timer() != forever ||
      is_signal_awaited() || is_exiting()) {
    return true;
  }
  for (const auto* each = blocked.threads.front(); each != nullptr; each = each->next) {
    if (each->call.winner != nullptr || is_for_outside_world(each->reason)) return true;
  }
  return has_goroutine_that_may_go_on() || has_busy_processor();
}

/// Nothing is left that could change the list.
[[clang::no_thread_safety_analysis]] void print_threads(text& output) {
  for (const auto* each = blocked.threads.front(); each != nullptr; each = each->next) {
    output.print("\nthread %d waiting (%s):\n", each->id, name_of(each->reason));
    print_frames(output, each->stack);
    output.flush();
  }
}

[[noreturn]] void report() {
  // A blocked goroutine may have the stream's lock.
  if (ftrylockfile(stdout) == 0) std::fflush(stdout);
  say_last_words({.message = "deadlock: every goroutine and every thread is blocked, with no "
                             "timer, socket or signal to wait for",
                  .is_own_fault = false,
                  .print_more = print_threads});
  _exit(deadlock_status);
}

/// Returns only if there is no deadlock. True if the end of a plain thread could make one.
bool check() {
  const std::int64_t activity = count_activity();
  const scoped_lock guard(blocked.lock);
  if (blocked.threads.empty() || has_busy_processor()) return false;
  if (has_thread_at_large()) return true;
  if (!may_be_woken() && count_activity() == activity) report();
  return false;
}

}  // namespace

void block_thread_indefinitely(blocked_call& call) {
  for (const nanoseconds end = steady_now() + short_wait; steady_now() < end;) {
    if (call.event.wait_briefly(end)) return;
  }
  load_settings();
  if (!settings.detects_deadlock) {
    call.event.wait();
    return;
  }

  const int error_number = errno;
  blocked_thread self{.call = call, .id = gettid(), .reason = this_thread().waits_for};
  add_own_frames(self.stack);
  {
    const scoped_lock guard(blocked.lock);
    blocked.threads.push_front(self);
    ++blocked.changes;
  }
  // Until the first goroutine there is no monitor to look.
  bool woken = false;
  for (nanoseconds interval = short_wait; !woken && !has_started();) {
    check();
    interval = std::min(2 * interval, longest_interval);
    woken = call.event.wait_briefly(steady_now() + interval);
  }
  if (!woken) {
    monitor::look_now();
    call.event.wait();
  }
  const scoped_lock guard(blocked.lock);
  blocked.threads.remove(self);
  ++blocked.changes;
  errno = error_number;
}

void forget_blocked_threads() { new (&blocked) blocked_threads(); }

nanoseconds watch_for_deadlock(nanoseconds now) {
  static constinit std::int64_t last_activity = 0;
  static constinit nanoseconds interval = short_wait;
  static constinit nanoseconds next_check = forever;
  // Looking at a million goroutines takes a while, so it waits until all has been quiet.
  if (const std::int64_t activity = count_activity(); activity != last_activity) {
    last_activity = activity;
    interval = short_wait;
    next_check = now + interval;
  } else if (now >= next_check) {
    interval = std::min(2 * interval, longest_interval);
    next_check = check() ? now + interval : forever;
  }
  return next_check;
}

}  // namespace weft::detail
