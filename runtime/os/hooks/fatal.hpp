// Messages to standard error. Each is one line that starts with "weft: ".
#pragma once

namespace weft::detail {

[[gnu::cold, gnu::format(printf, 1, 2)]] void warn(const char* format, ...);

/// Prints the message, the caller's backtrace and the goroutine dump, and aborts. For the program's
/// mistakes and for what the system refuses.
[[noreturn, gnu::cold, gnu::format(printf, 1, 2)]] void fatal(const char* format, ...);

/// Checks one of the runtime's own invariants, in every build.
inline void check(bool holds, const char* invariant) {
  if (!holds) [[unlikely]] {
    fatal("internal error, please report it: %s", invariant);
  }
}

}  // namespace weft::detail
