#include "sched/hooks/watch.hpp"

#include <unistd.h>

#include <algorithm>

#include "diag/debugger.hpp"
#include "diag/dump.hpp"
#include "diag/schedule_trace.hpp"
#include "diag/stall.hpp"
#include "diag/standstill.hpp"
#include "os/clock.hpp"
#include "sched/hooks/deadlock.hpp"
#include "sched/hooks/observers.hpp"
#include "sched/hooks/signals.hpp"
#include "sched/hooks/trace.hpp"

namespace weft::detail {

nanoseconds begin_look() {
  outwait_standstill();
  const nanoseconds now = steady_now();
  update_coarse_time(now);
  watch_for_debugger(now);
  return now;
}

nanoseconds watch_diagnostics(nanoseconds now) {
  static constinit nanoseconds last_sample = 0;
  if (now - last_sample >= millisecond) {
    last_sample = now;
    observers.wants_wake.store(true, std::memory_order_relaxed);
  }
  trace::prompt_writer();
  if (take_ignored_quit()) write_dump(STDERR_FILENO);
  watch_for_stalls(now);
  return std::min(trace_schedule(now), watch_for_deadlock(now));
}

}  // namespace weft::detail
