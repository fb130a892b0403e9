#pragma once

#include "os/system_call.hpp"

namespace weft::detail {

/// Fills in the table from which a debugger's script learns the runtime's layout.
void describe_runtime_to_debuggers();

/// Whether a debugger, or another tracer, was attached when the monitor last asked.
bool is_being_debugged();

/// For the monitor, before it preempts anything.
void watch_for_debugger(nanoseconds now);

}  // namespace weft::detail
