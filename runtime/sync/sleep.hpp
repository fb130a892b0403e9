#pragma once

namespace weft::detail {

/// Blocks the calling goroutine or plain thread for a moment, whatever its cancel_scope. For waits
/// that are too rare to deserve a way of being woken.
void pause_briefly();

}  // namespace weft::detail
