#include "sync/sleep.hpp"

#include "os/clock.hpp"
#include "sched/hooks/lifetime.hpp"
#include "sync/waiting.hpp"
#include "weft/time.hpp"

namespace weft::detail {
namespace {

void sleep_regardless(nanoseconds deadline, nanoseconds now) {
  processor* owner = this_thread().own_processor;
  if (owner == nullptr) {
    refuse_after_fork();
    if (deadline > now) sleep_thread_until(deadline);
  } else if (deadline <= now) {
    yield_goroutine();
  } else {
    note_wait(pause_reason::sleep);
    goroutine& self = begin_waiting();
    owner->timers.add(deadline, self);
    suspend_until(self, deadline);
  }
}

[[gnu::noinline]] wait_status sleep_in_scope(nanoseconds deadline, cancellation& scope) {
  if (const wait_status ended = status_of(scope); ended != wait_status::done) return ended;
  note_wait(pause_reason::sleep);
  blocked_call call;
  const wait_status status = block_within(call, limits_in(&scope, deadline));
  return status == wait_status::timed_out && deadline < scope.deadline ? wait_status::done : status;
}

wait_status sleep(nanoseconds deadline, nanoseconds now) {
  if (cancellation* scope = own_cancellation()) return sleep_in_scope(deadline, *scope);
  sleep_regardless(deadline, now);
  return wait_status::done;
}

}  // namespace

void pause_briefly() {
  const nanoseconds now = steady_now();
  sleep_regardless(now + 50 * microsecond, now);
}

wait_status sleep_for(std::int64_t nanoseconds) noexcept {
  const auto now = steady_now();
  return sleep(saturating_add(now, nanoseconds), now);
}

wait_status sleep_until(std::int64_t steady_nanoseconds) noexcept {
  return sleep(steady_nanoseconds, steady_now());
}

std::int64_t steady_time_after(std::int64_t nanoseconds) noexcept {
  return saturating_add(steady_now(), nanoseconds);
}

}  // namespace weft::detail
