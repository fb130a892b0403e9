// Matching idle Ps with idle threads, and work with both.
#pragma once

#include <atomic>
#include <cstdint>

#include "os/system_call.hpp"
#include "stack/blocks.hpp"

namespace weft::detail {

/// Read whenever a goroutine is made runnable, and written only when a thread runs out of work.
struct alignas(block_alignment) idle_counts {
  std::atomic<int> processors{0};
  /// Threads that have a P and are looking for work to steal.
  std::atomic<int> spinning{0};
};
extern constinit idle_counts idle;

void start_spinning_thread();

/// Call after queueing a goroutine, with a full barrier in between.
inline void wake_processor() {
  if (idle.processors.load() != 0 && idle.spinning.load() == 0) start_spinning_thread();
}

/// Whether the calling thread, which has a P and no work, may look for some to steal.
bool begin_spinning(machine& self);
/// Call on finding work.
void stop_spinning(machine& self);

/// Gives up the calling thread's P, if it has one, and sleeps until it has another. False if the
/// thread should retire instead.
bool sleep_until_needed(machine& self);

/// Finds a use for a P whose thread cannot keep it: another thread, or the idle list.
void hand_on(processor& released);

/// Null if there is none.
processor* take_idle_processor();

/// Sets how many Ps are in service. Those beyond retire as their threads let go of them.
void set_active_processors(int count);
/// Whether a retired P is still in use.
bool retirement_pending();

/// Makes idle threads beyond the limit retire.
void retire_surplus_threads();

struct thread_counts {
  int all;
  int idle;
};
thread_counts count_threads();

/// When an idle thread will next wake to run timers; `forever` if none will.
nanoseconds timer_watch_deadline();

// For the monitor.

/// Starts the threads that have been asked for.
void create_wanted_threads();
/// Starts an idle thread if there is none, so that the next hand-off need not wait for one.
void create_spare_thread();
/// Raises the thread limit if it has stopped all progress. Says when to call again.
nanoseconds relieve_thread_limit(nanoseconds now);
void flush_idle_caches();

}  // namespace weft::detail
