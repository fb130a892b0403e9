// A thread that resumes a hog, and knows when that must stop, has the kernel signal it then.
//
// The monitor would get there too, but when every core is busy it may wait milliseconds for one. It
// stays the backstop: an alarm is only ever a short cut. Foreign code must not be signalled, so a
// gate that finds an alarm set passes a checkpoint, which cancels it.
#pragma once

#include <csignal>

#include "sched/machine.hpp"

namespace weft::detail {

/// False if the thread cannot have one now.
bool set_alarm(thread_state& thread, nanoseconds deadline);
/// If its signal was on the way, that has landed by the time this returns.
void cancel_alarm(thread_state& thread);
/// Call as the thread retires.
void discard_alarm(machine& self);

/// For the signal handler: if the signal is the alarm, makes the request that the monitor would.
bool answer_alarm(const siginfo_t& information);

}  // namespace weft::detail
