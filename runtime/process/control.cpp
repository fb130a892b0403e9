// The public settings and counters.

#include <algorithm>

#include "os/settings.hpp"
#include "sched/hooks/lifetime.hpp"
#include "sched/monitor.hpp"
#include "sched/scheduler.hpp"
#include "stack/segment.hpp"
#include "sync/sleep.hpp"
#include "weft/scheduler.hpp"

namespace weft {

int max_procs() noexcept {
  detail::load_settings();
  return detail::settings.processors;
}

int set_max_procs(int count) noexcept {
  if (count < 1 || count > detail::most_processors) {
    detail::fatal("set_max_procs(%d): the number must be from 1 to %d", count,
                  detail::most_processors);
  }
  const int before = detail::change_processor_count(count);
  while (detail::retirement_pending()) detail::pause_briefly();
  return before;
}

int set_max_threads(int count) noexcept {
  if (count < 1) detail::fatal("set_max_threads(%d): the number must be at least 1", count);
  const int before = detail::settings.thread_limit.exchange(count);
  detail::retire_surplus_threads();
  detail::monitor::look_now();
  return before;
}

void detail::set_time_slice(std::int64_t nanoseconds) noexcept {
  if (nanoseconds <= 0) fatal("set_time_slice: the slice must be longer than zero");
  load_settings();
  settings.time_slice = nanoseconds;
  monitor::look_now();
}

statistics stats() noexcept {
  statistics result;
  auto [stack_bytes, stack_growths] = detail::stack_counts_without_processor();
  for (const detail::processor* each : detail::all_processors()) {
    result.async_preemptions += each->asynchronous_preemptions.get();
    result.sync_preemptions += each->synchronous_preemptions.get();
    result.steals += each->steals.get();
    stack_growths += each->cache.stack_growths.get();
    stack_bytes += each->cache.stack_bytes.get();
  }
  result.handoffs = detail::monitor::count_handoffs();
  result.threads = detail::count_threads().all;
  result.held_threads = detail::count_held_threads();
  detail::read_latencies(result.scheduling_latency.counts);
  result.stack_growths = stack_growths;
  // A stack may be counted out on one P before it is seen counted in on another.
  result.stack_bytes = std::max<std::int64_t>(stack_bytes, 0);
  return result;
}

}  // namespace weft
