#pragma once

#include "os/system_call.hpp"

namespace weft::detail {

/// For the monitor: names a goroutine that has refused preemption for seconds while others wait.
void watch_for_stalls(nanoseconds now);

}  // namespace weft::detail
