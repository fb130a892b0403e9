#include "sched/hooks/lifetime.hpp"

#include <pthread.h>

#include <cstdlib>

#include "diag/debugger.hpp"
#include "os/settings.hpp"
#include "sched/hooks/deadlock.hpp"
#include "sched/hooks/exit.hpp"
#include "sched/hooks/observers.hpp"
#include "sched/hooks/signals.hpp"
#include "sched/idle.hpp"
#include "sched/monitor.hpp"
#include "sched/requests.hpp"
#include "sched/roots.hpp"

namespace weft::detail {
namespace {

constinit thread_lock lock;
constinit std::atomic<bool> started{false};
constinit bool forked = false;

/// The forking goroutine carries on, as far as it can without a scheduler.
void after_fork_in_child() {
  forget_blocked_threads();
  forget_scoped_root_sources();
  if (!has_started()) return;
  forked = true;
  thread_state& thread = this_thread();
  thread.own_processor = nullptr;
  thread.cache = nullptr;
  thread.attention = false;
  thread.preemption_requested = false;
  abandon_pool();
}

}  // namespace

void start_runtime() {
  refuse_after_fork();
  if (has_started()) return;
  load_settings();
  const scoped_lock guard(lock);
  if (has_started()) return;
  const int error_number = errno;
  if (const char* lack = probe_cpu()) fatal("this CPU has no %s, which preemption needs", lack);
  describe_runtime_to_debuggers();
  start_observers();
  prepare_requests();
  prepare_machines();
  take_over_signals();
  protect_statics();
  set_active_processors(settings.processors);
  monitor::start();
  errno = error_number;
  started.store(true, std::memory_order_release);
}

void watch_forks() { pthread_atfork(nullptr, nullptr, after_fork_in_child); }

bool has_started() { return started.load(std::memory_order_acquire); }

int change_processor_count(int count) {
  refuse_after_fork();
  load_settings();
  const scoped_lock guard(lock);
  const int before = settings.processors.exchange(count);
  if (has_started() && !is_exiting()) set_active_processors(count);
  return before;
}

bool is_forked_child() { return forked; }

void refuse_after_fork() {
  if (forked) {
    fatal(
        "a Weft call in the child of a fork, which has none of the parent's goroutines; fork "
        "before the first goroutine starts, or call exec");
  }
}

void end_forked_child() { std::exit(0); }

}  // namespace weft::detail
