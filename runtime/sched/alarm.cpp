#include "sched/alarm.hpp"

#include "os/settings.hpp"
#include "sched/processor.hpp"
#include "sched/requests.hpp"

namespace weft::detail {
namespace {

/// Its address tells an alarm from the program's own timers.
constinit char alarm_tag = 0;

/// A deadline of zero disarms it. False in a child of vfork, which shares the memory but not the
/// timer.
bool arm(const machine& self, nanoseconds deadline) {
  const itimerspec once{.it_interval = {}, .it_value = to_timespec(deadline)};
  return system_call(SYS_timer_settime, *self.alarm, TIMER_ABSTIME, &once) == 0;
}

bool create_alarm(machine& self) {
  sigevent event{};
  event.sigev_value.sival_ptr = &alarm_tag;
  event.sigev_signo = SIGURG;
  event.sigev_notify = SIGEV_THREAD_ID;
  event._sigev_un._tid = self.thread_id;
  int timer = 0;
  if (system_call(SYS_timer_create, CLOCK_MONOTONIC, &event, &timer) == 0) self.alarm = timer;
  return self.alarm.has_value();
}

}  // namespace

bool set_alarm(thread_state& thread, nanoseconds deadline) {
  machine& self = *thread.own_machine;
  // A callback returns to foreign code without passing a gate.
  if (!settings.asynchronous_preemption || thread.is_pinned()) return false;
  if (!self.alarm && !create_alarm(self)) return false;
  thread.alarm_set.store(true, std::memory_order_relaxed);
  arm(self, deadline);
  return true;
}

void cancel_alarm(thread_state& thread) {
  if (thread.alarm_set.load(std::memory_order_relaxed) && arm(*thread.own_machine, 0)) {
    // A full barrier: a stopper that still sees it set has been seen to want attention.
    thread.alarm_set = false;
  }
}

void discard_alarm(machine& self) {
  if (self.alarm) system_call(SYS_timer_delete, *self.alarm);
}

bool answer_alarm(const siginfo_t& information) {
  if (information.si_code != SI_TIMER || information.si_value.sival_ptr != &alarm_tag) return false;
  const thread_state& thread = this_thread();
  // In any other mode the monitor may be taking the P.
  processor* own = thread.mode == thread_mode::managed ? thread.own_processor : nullptr;
  if (own != nullptr && thread.running != nullptr && own->runs_preempted_hog()) {
    own->was_interrupted_for_wakeup = true;
    own->interrupted = true;
    request_preemption(*thread.own_machine, false);
  }
  return true;
}

}  // namespace weft::detail
