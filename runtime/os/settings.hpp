// What the environment and the set_* functions configure.
#pragma once

#include <atomic>
#include <string_view>

#include "os/system_call.hpp"

namespace weft::detail {

inline constexpr int most_processors = 1024;

struct runtime_settings {
  std::atomic<int> processors{0};
  std::atomic<int> thread_limit{10000};
  std::atomic<nanoseconds> time_slice{10 * millisecond};

  // WEFT_DEBUG. These are fixed before the first goroutine starts.
  bool asynchronous_preemption = true;
  bool stress = false;
  /// Zero for no trace.
  nanoseconds schedule_trace_period = 0;
  bool detects_deadlock = true;

  /// WEFT_TRACE; null for none.
  const char* trace_path = nullptr;
};

extern constinit runtime_settings settings;

/// Reads the environment, the first time. A bad value ends the process with a message.
void load_settings();

/// Ends the process with a message about an environment variable.
[[noreturn]] void reject_setting(const char* name, std::string_view given, const char* accepted);

}  // namespace weft::detail
