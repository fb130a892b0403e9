#include "time/sleep.hpp"

#include "os/clock.hpp"
#include "process/lifetime.hpp"
#include "sched/monitor.hpp"
#include "sched/processor.hpp"
#include "sched/scheduler.hpp"
#include "weft/time.hpp"

namespace weft::detail {

void sleep(nanoseconds deadline, nanoseconds now) {
  processor* owner = this_thread().own_processor;
  if (owner == nullptr) {
    refuse_after_fork();
    if (deadline > now) sleep_thread_until(deadline);
  } else if (deadline <= now) {
    yield_goroutine();
  } else {
    goroutine& self = begin_waiting();
    owner->timers.add(deadline, self);
    // A thread that goes idle watches the timers, but this one will be asleep with its goroutine.
    if (self.kept_thread != nullptr) monitor::look_by(deadline);
    suspend(self);
  }
}

void sleep_for(std::int64_t nanoseconds) noexcept {
  const auto now = steady_now();
  sleep(saturating_add(now, nanoseconds), now);
}

void sleep_until(std::int64_t steady_nanoseconds) noexcept {
  sleep(steady_nanoseconds, steady_now());
}

}  // namespace weft::detail
