#pragma once

#include <csignal>

namespace weft::detail {

/// Installs the SIGURG handler, and moves the program's handlers to the signal stack.
void take_over_signals();

/// As `signal`, with the action's flags.
sighandler_t set_handler(int number, sighandler_t handler, int flags);

}  // namespace weft::detail
