// Noticing that nothing can ever run again.
#pragma once

#include "os/system_call.hpp"

namespace weft::detail {

struct blocked_call;

/// Blocks a plain thread in a call that has no deadline, until that is woken.
void block_thread_indefinitely(blocked_call& call);

/// For the child of a fork, which has none of them.
void forget_blocked_threads();

/// For the monitor: ends the process if it is deadlocked, and otherwise says when to look again.
nanoseconds watch_for_deadlock(nanoseconds now);

}  // namespace weft::detail
