// The scheduler's settings and counters.
#pragma once

#include <chrono>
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
};

WEFT_API statistics stats() noexcept;

}  // namespace weft
