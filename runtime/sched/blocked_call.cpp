#include "sched/blocked_call.hpp"

#include "os/clock.hpp"
#include "sched/hooks/deadlock.hpp"
#include "sched/hooks/lifetime.hpp"
#include "sched/monitor.hpp"
#include "sched/scheduler.hpp"

namespace weft::detail {
namespace {

void block_thread(blocked_call& call, nanoseconds deadline) {
  refuse_after_fork();
  const waiting_during_exit goroutines_may_run;
  if (deadline == forever) {
    block_thread_indefinitely(call);
    return;
  }
  while (steady_now() < deadline) {
    if (call.event.wait_briefly(deadline)) return;
  }
  if (!call.claim(&call)) call.event.wait();
}

void block_goroutine(blocked_call& call, nanoseconds deadline) {
  timer_queue& timers = this_thread().own_processor->timers;
  if (deadline != forever) timers.add(deadline, call);
  goroutine& self = begin_waiting();
  auto preparing = blocked_call::phase::preparing;
  if (call.progress.compare_exchange_strong(preparing, blocked_call::phase::suspended)) {
    suspend_until(self, deadline);
  } else {
    self.change_state(goroutine_state::waiting, goroutine_state::running);
  }
  if (deadline != forever && call.winner.load(std::memory_order_relaxed) != &call) {
    timers.cancel(call);
  }
}

}  // namespace

blocked_call::blocked_call()
    : sleeper(this_thread().own_processor != nullptr ? this_thread().running : nullptr) {}

void blocked_call::wake() {
  if (sleeper == nullptr) {
    event.set();
  } else if (goroutine* woken = mark_woken()) {
    make_runnable(*woken);
  }
}

const void* blocked_call::block(nanoseconds deadline) {
  if (sleeper != nullptr) {
    block_goroutine(*this, deadline);
  } else {
    block_thread(*this, deadline);
  }
  return winner.load(std::memory_order_acquire);
}

}  // namespace weft::detail
