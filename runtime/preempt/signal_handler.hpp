#pragma once

#include <ucontext.h>

namespace weft::detail {

/// The runtime's half of the SIGURG handler. If the interrupted goroutine should step aside and the
/// maps say that it may, this changes `context` so that it does. It neither locks nor allocates.
void preempt_if_safe(ucontext_t& context);

}  // namespace weft::detail
