#pragma once

#include "os/system_call.hpp"

namespace weft::detail {

/// Blocks the calling goroutine or plain thread until the deadline.
void sleep(nanoseconds deadline, nanoseconds now);

}  // namespace weft::detail
