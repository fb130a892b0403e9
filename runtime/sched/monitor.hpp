// The monitor: one plain thread that watches the Ps, and does the runtime's chores. Go's sysmon.
#pragma once

#include <cstdint>

#include "os/system_call.hpp"

namespace weft::detail::monitor {

void start();

/// Makes it look again no later than the deadline.
void look_by(nanoseconds deadline);
inline void look_now() { look_by(0); }

/// Call when a P stops being idle: the monitor sleeps for good while all are.
void resume_watching();

/// How many Ps it has taken from threads in foreign code.
std::uint64_t count_handoffs();

}  // namespace weft::detail::monitor
