// The scheduler's settings and counters.
#pragma once

#include <array>
#include <chrono>
#include <cstddef>
#include <cstdint>

#include "weft/detail/support.hpp"

namespace weft {

/// How many goroutines may run at once: the number of Ps.
WEFT_API int max_procs() noexcept;

/// Sets the number of Ps, from 1 to 1024, and returns the old number once the change has taken
/// effect.
WEFT_API int set_max_procs(int count) noexcept;

/// Sets the most OS threads that run goroutines (10,000 at first), and returns the old limit.
WEFT_API int set_max_threads(int count) noexcept;

namespace detail {
WEFT_API void set_time_slice(std::int64_t nanoseconds) noexcept;
}

/// Sets how long a goroutine runs before it is preempted (10 ms at first).
template <typename Count, typename Period>
void set_time_slice(std::chrono::duration<Count, Period> slice) {
  detail::set_time_slice(detail::to_nanoseconds(slice));
}

/// How long goroutines have waited for a P after being started or woken. While the program is busy,
/// about one of them is timed each millisecond.
///
///   std::chrono::microseconds slow = weft::stats().scheduling_latency.percentile(99);
struct latency_histogram {
  static constexpr std::size_t size = 24;

  /// Entry `i` counts the waits that were shorter than `limit(i)` and are in no earlier entry. The
  /// last counts the longer ones too.
  std::array<std::uint64_t, size> counts{};

  static constexpr std::chrono::microseconds limit(std::size_t index) {
    return std::chrono::microseconds(std::int64_t{1} << index);
  }

  constexpr std::uint64_t samples() const {
    std::uint64_t sum = 0;
    for (const std::uint64_t count : counts) sum += count;
    return sum;
  }

  /// The least limit that so many percent of the waits were under; zero if there are none.
  constexpr std::chrono::microseconds percentile(double percent) const {
    const double wanted = static_cast<double>(samples()) * percent / 100;
    std::uint64_t seen = 0;
    std::chrono::microseconds found{};
    for (std::size_t index = 0; index < size && (seen == 0 || static_cast<double>(seen) < wanted);
         ++index) {
      seen += counts[index];
      if (counts[index] != 0) found = limit(index);
    }
    return found;
  }
};

/// What the scheduler has done so far, and what it holds now.
///
///   std::uint64_t steals = weft::stats().steals;
struct statistics {
  /// Preemptions by the signal, at any safe instruction.
  std::uint64_t async_preemptions = 0;
  /// Preemptions at a stack check, a gate or the end of a no-preemption scope.
  std::uint64_t sync_preemptions = 0;
  /// Times that a P took work from another.
  std::uint64_t steals = 0;
  /// Times that a P was taken from a thread that was busy in foreign code.
  std::uint64_t handoffs = 0;
  /// The OS threads that now exist to run goroutines.
  std::uint64_t threads = 0;
  /// Those of them that now sleep, kept by a goroutine that is not running.
  std::uint64_t held_threads = 0;
  /// Times that a goroutine's stack gained a segment.
  std::uint64_t stack_growths = 0;
  /// The size of all goroutines' stacks now.
  std::uint64_t stack_bytes = 0;
  latency_histogram scheduling_latency;
};

WEFT_API statistics stats() noexcept;

}  // namespace weft
