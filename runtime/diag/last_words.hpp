// What the process says as it dies: why, where, and what every other goroutine was doing.
#pragma once

#include <ucontext.h>

#include <cstdint>

namespace weft::detail {

class text;

struct cause_of_death {
  /// One line, without the prefix.
  const char* message;
  /// Whether the calling thread is to blame, so that its backtrace comes first.
  bool is_own_fault = true;
  /// What a signal interrupted, if the caller is its handler.
  ucontext_t* context = nullptr;
  /// The signal came from a call to an address with no code.
  bool is_wild_call = false;
  /// Adds to the end of the report.
  void (*print_more)(text& output) = nullptr;
};

/// Freezes the goroutines, and writes the report to standard error. They stay frozen for a moment
/// after it returns, in which the caller should end the process. Only the first call says more than
/// its message. Safe in a signal handler, and whatever state the heap and the runtime are in.
[[gnu::cold]] void say_last_words(const cause_of_death& cause);

bool has_said_last_words();

/// For the handler of a fault. If the report itself is what failed, goes on to its next part and
/// does not return.
void skip_failed_part_of_report();

}  // namespace weft::detail
