#include "diag/schedule_trace.hpp"

#include <cinttypes>

#include "os/settings.hpp"
#include "sched/scheduler.hpp"

namespace weft::detail {

nanoseconds trace_schedule(nanoseconds now) {
  static constinit nanoseconds first = 0;
  static constinit nanoseconds next = 0;
  if (settings.schedule_trace_period == 0) return forever;
  if (now < next) return next;
  if (first == 0) first = now;
  next = now + settings.schedule_trace_period;

  std::size_t local = 0;
  for (const processor* each : all_processors()) local += each->queue.size();
  const thread_counts threads = count_threads();
  warn("sched %" PRId64
       " ms: procs=%d idle_procs=%d threads=%d idle_threads=%d held_threads=%d "
       "spinning=%d goroutines=%" PRId64 " global_queue=%zu local_queues=%zu",
       (now - first) / millisecond, settings.processors.load(), idle.processors.load(), threads.all,
       threads.idle, count_held_threads(), idle.spinning.load(), count_goroutines(),
       global_queue::size(), local);
  return next;
}

}  // namespace weft::detail
