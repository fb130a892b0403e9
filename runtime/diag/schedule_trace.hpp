#pragma once

#include "os/system_call.hpp"

namespace weft::detail {

/// Prints WEFT_DEBUG=schedtrace's line if it is due, and says when the next is. For the monitor.
nanoseconds trace_schedule(nanoseconds now);

}  // namespace weft::detail
