// What goes from the scheduler to the trace's writer, and the JSON that it becomes.
#pragma once

#include <array>
#include <cstdint>

#include "sched/hooks/observers.hpp"

namespace weft::detail {

class text;

namespace trace {

/// P number n has track n + 1.
inline constexpr int track_of_other_threads = 0;

/// Each is whole by itself, so that losing one spoils no other.
struct event {
  enum class kind : std::uint8_t { slice, wake, steal, stop, loss };

  kind what{};
  pause_reason ending{};
  waker cause{};
  /// A wake-up that is in no slice of the waker's needs a mark for its arrow to start from.
  bool needs_mark = false;
  /// With the goroutine, this tells which wake-up led to which slice. Zero for none.
  std::uint32_t wake_stamp = 0;
  /// From the start of the trace.
  nanoseconds begin = 0;
  nanoseconds length = 0;
  /// A goroutine; or the P that was robbed, the time taken to stop, or how many events were lost.
  std::uint64_t subject = 0;
  std::array<char, 64> name{};
};

// Every line but the first begins with its comma, so the file may be closed after any of them.

void print_opening(text& output);
void print_track_name(text& output, int track);
void print_event(text& output, int track, const event& printed);
inline constexpr char closing[] = "]}\n";

}  // namespace trace
}  // namespace weft::detail
