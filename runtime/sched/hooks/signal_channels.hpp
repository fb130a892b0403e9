#pragma once

namespace weft::detail {

/// Sends the signals that have arrived to the channels of notify_signals. For the monitor.
void deliver_signals();

/// Whether a signal could wake anything, through a channel or through a handler of the program's.
bool is_signal_awaited();

}  // namespace weft::detail
