#pragma once

namespace weft::detail {

/// Sends the signals that have arrived to the channels of notify_signals. For the monitor.
void deliver_signals();

}  // namespace weft::detail
