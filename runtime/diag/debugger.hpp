#pragma once

namespace weft::detail {

/// Fills in the table from which a debugger's script learns the runtime's layout.
void describe_runtime_to_debuggers();

}  // namespace weft::detail
