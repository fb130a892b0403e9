#pragma once

namespace weft::detail {

/// Installs the SIGURG handler, and moves the program's handlers to the signal stack.
void take_over_signals();

}  // namespace weft::detail
