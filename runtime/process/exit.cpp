// Two promises pull against each other at exit: no goroutine runs into a destroyed static, and a
// static destructor that waits for a goroutine still finishes. So the exiting thread first retires
// every P, and goroutines run again only as far as it shows a need for them:
//
//   while it waits, in Weft or on a futex     those that it has woken or started since
//   after 100 ms in Weft, or 1 s on a futex   all of them, until the wait ends, unless one of
//                                             those is still running or asleep
//   once the exit has lasted 3 s              all of them, in case it is polling
//
// The stop has to come before the first destructor. On the main thread the hook is a thread_local's
// destructor, which exit runs first. Elsewhere managed code calls the runtime's own exit. That
// leaves foreign code on other threads, for which an atexit handler is kept ahead of the statics.

#include "sched/hooks/exit.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <cstdlib>

#include "diag/crash.hpp"
#include "diag/standstill.hpp"
#include "os/clock.hpp"
#include "os/hooks/sanitizers.hpp"
#include "os/settings.hpp"
#include "sched/alarm.hpp"
#include "sched/hooks/lifetime.hpp"
#include "sched/hooks/trace.hpp"
#include "sched/locals.hpp"
#include "sched/monitor.hpp"
#include "sched/requests.hpp"
#include "sched/scheduler.hpp"
#include "world/goroutine_blocks.hpp"

extern "C" int __cxa_atexit(void (*destructor)(void*), void* object, void* module) noexcept;

namespace weft::detail {

constinit std::atomic<bool> exiting{false};

namespace {

constexpr nanoseconds patience_with_weft_wait = 100 * millisecond;
/// Most of these are for a plain thread.
constexpr nanoseconds patience_with_futex = second;
constexpr nanoseconds patience_with_exit = 3 * second;
/// A goroutine that refuses preemption may never stop.
constexpr nanoseconds patience_with_holds = 100 * millisecond;
constexpr nanoseconds patience_with_preemption = 2 * second;

enum class allowed : std::uint8_t { none, needed, all };

struct {
  std::atomic<int> thread_id{0};
  thread_lock lock;
  allowed running WEFT_GUARDED_BY(lock) = allowed::all;
  /// When the goroutines first stopped.
  nanoseconds stopped_at WEFT_GUARDED_BY(lock) = forever;
  nanoseconds waiting_since WEFT_GUARDED_BY(lock) = forever;
  bool waiting_in_weft WEFT_GUARDED_BY(lock) = false;
  /// The exiting thread is busy stopping them, and any wait that the monitor sees is for that.
  bool stopping WEFT_GUARDED_BY(lock) = false;
} constinit state;

void allow(allowed goroutines) WEFT_REQUIRES(state.lock) {
  if (goroutines == state.running) return;
  state.running = goroutines;
  global_queue::set_aside_unneeded(goroutines != allowed::all);
  set_active_processors(goroutines == allowed::none ? 0 : settings.processors.load());
}

bool only_unstoppable_goroutines_run() {
  return !settings.asynchronous_preemption ||
         std::ranges::all_of(all_processors(), [](const processor* each) {
           const machine* owner = each->owner;
           return each->idle || (owner != nullptr && holds_processor(*owner));
         });
}

void stop_goroutines() {
  const nanoseconds start = steady_now();
  {
    const scoped_lock guard(state.lock);
    state.waiting_in_weft = false;
    state.waiting_since = forever;
    state.stopping = true;
    allow(allowed::none);
  }
  for (nanoseconds now = start; retirement_pending(); now = steady_now()) {
    const bool hopeless = only_unstoppable_goroutines_run();
    if (now - start > (hopeless ? patience_with_holds : patience_with_preemption)) break;
    sleep_thread_until(now + 50 * microsecond);
  }
  sanitizers::catch_up_with_goroutines();
  const scoped_lock guard(state.lock);
  state.stopping = false;
  state.stopped_at = std::min(state.stopped_at, steady_now());
}

/// exit never returns, so a goroutine that calls it can give up being one.
void become_plain_thread() {
  if (goroutine& self = *this_thread().running; self.locals != nullptr) run_local_destructors(self);
  thread_state& thread = this_thread();
  thread.mode = thread_mode::managed;
  answer_monitor();
  cancel_alarm(thread);
  // Inside stop_the_world it has put its P aside.
  trace::end_slice(thread.own_processor, pause_reason::ended);
  if (thread.own_processor != nullptr) hand_on(detach());
  thread.running->change_state(goroutine_state::running, goroutine_state::finished);
  thread.running = nullptr;
  thread.claimed = nullptr;
  set_guard(0);
}

void begin_exit() {
  if (!has_started() || is_forked_child()) return;
  report_if_handling_crash();
  // Another thread may be reporting a crash, and the process must end by that.
  outwait_standstill();
  if (this_thread().running != nullptr) become_plain_thread();
  int nobody = 0;
  if (!state.thread_id.compare_exchange_strong(nobody, gettid())) return;
  exiting = true;
  stop_goroutines();
}

bool is_exiting_thread() { return is_exiting() && gettid() == state.thread_id; }

bool exiting_thread_waits_on_futex() {
  std::array<char, 64> text{};
  std::snprintf(text.data(), text.size(), "/proc/self/task/%d/syscall", state.thread_id.load());
  const int file = open(text.data(), O_RDONLY | O_CLOEXEC);
  text = {};
  const bool known = read(file, text.data(), text.size() - 1) > 0;
  close(file);
  return known && std::strtol(text.data(), nullptr, 10) == SYS_futex;
}

/// Whether one that the exit needs can go on with no help from the others.
bool has_needed_goroutine_under_way() {
  bool found = false;
  for_each_block([&](const goroutine& each) {
    found = found ||
            (is_alive(each) && each.needed_for_exit &&
             (each.state != goroutine_state::waiting || each.paused_for == pause_reason::sleep));
  });
  return found;
}

}  // namespace

void protect_statics() { call_blocking(std::atexit, begin_exit); }

void watch_end_of_exit() {
  std::atexit([] {
    if (!has_started() || is_forked_child()) return;
    trace::finish();
    sanitizers::prepare_for_leak_check();
  });
}

void watch_main_thread() {
  static constinit thread_local struct hook {
    ~hook() { begin_exit(); }
  } on_exit;
}

void note_woken_during_exit(goroutine& woken) {
  const goroutine* waker = this_thread().running;
  if (waker != nullptr ? waker->needed_for_exit : is_exiting_thread()) woken.needed_for_exit = true;
}

waiting_during_exit::waiting_during_exit() {
  if (!is_exiting_thread()) return;
  const scoped_lock guard(state.lock);
  state.waiting_in_weft = true;
  state.waiting_since = steady_now();
  allow(std::max(state.running, allowed::needed));
}

waiting_during_exit::~waiting_during_exit() {
  if (is_exiting_thread()) stop_goroutines();
}

nanoseconds watch_exit(nanoseconds now) {
  if (!is_exiting()) return forever;
  const bool on_futex = exiting_thread_waits_on_futex();
  const scoped_lock guard(state.lock);
  if (state.stopping || state.stopped_at == forever) return now + millisecond;

  const bool waiting = state.waiting_in_weft || on_futex;
  state.waiting_since = waiting ? std::min(state.waiting_since, now) : forever;
  const nanoseconds patience_with_wait =
      state.waiting_in_weft ? patience_with_weft_wait : patience_with_futex;
  const auto has_waited_long = [&](nanoseconds since) { return now - since >= patience_with_wait; };
  if (state.running == allowed::needed && has_waited_long(state.waiting_since) &&
      has_needed_goroutine_under_way()) {
    state.waiting_since = now;
  }
  if (now - state.stopped_at >= patience_with_exit || has_waited_long(state.waiting_since)) {
    allow(allowed::all);
  } else {
    allow(waiting ? allowed::needed : allowed::none);
  }
  return now + millisecond;
}

extern "C" WEFT_API int WEFT_ABI_SYMBOL(__cxa_atexit)(void (*destructor)(void*), void* object,
                                                      void* module) {
  const int result = call_blocking(__cxa_atexit, destructor, object, module);
  if (has_started() && !is_exiting()) protect_statics();
  return result;
}

extern "C" WEFT_API void WEFT_ABI_SYMBOL(exit)(int status) {
  const auto stop_and_exit = [](void* /*unused*/, unsigned code) -> void* {
    // Destructors may block, so this undoes the hold that came with changing stack.
    --this_thread().travelling.holds;
    begin_exit();
    std::exit(static_cast<int>(code));
  };
  weft_call_on_system_stack(nullptr, status, stop_and_exit);
}

}  // namespace weft::detail
