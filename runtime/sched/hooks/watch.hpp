#pragma once

#include "os/system_call.hpp"

namespace weft::detail {

// The monitor's chores for diagnostics.

/// Call first in each look. Gives the time.
nanoseconds begin_look();

/// Call last. Says when to call again.
nanoseconds watch_diagnostics(nanoseconds now);

}  // namespace weft::detail
