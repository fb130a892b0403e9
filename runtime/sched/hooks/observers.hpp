// The scheduler's hooks for those who watch it: the trace, the latency histogram, the sanitizers
// and the dump. Unless one of them wants more, a wake-up and a switch each pay one branch, and
// nobody reads a clock.
#pragma once

#include <atomic>
#include <cstdint>
#include <span>

#include "sched/goroutine.hpp"

namespace weft::detail {

struct alignas(block_alignment) observer_state {
  /// The time in `tick`s, as the monitor last saw it.
  std::atomic<std::uint32_t> coarse_time{0};
  /// The next goroutine to be woken should be timed. The monitor sets this at every look.
  std::atomic<bool> wants_wake{false};
  /// There is a trace or a sanitizer. Fixed before the first goroutine runs.
  bool wants_switches = false;
};
extern constinit observer_state observers;

// A goroutine's `since` is the coarse time at which it began to wait. If it is being timed, it is
// this bit and a fine time instead, from when it is woken until it runs.
inline constexpr std::uint32_t timed_bit = 1U << 31U;

/// Call before anything that may block.
[[gnu::always_inline]] inline void note_wait(pause_reason reason) {
  this_thread().waits_for = reason;
}

enum class waker : std::uint8_t { program, timer, network };

[[gnu::cold]] void time_wake(goroutine& woken, waker cause);

/// Call when a goroutine is started or woken, before it is queued.
[[gnu::always_inline]] inline void observe_wake(goroutine& woken, waker cause) {
  if (observers.wants_wake.load(std::memory_order_relaxed)) [[unlikely]] {
    time_wake(woken, cause);
  }
}

[[gnu::cold]] void* tell_of_switch(void* next, unsigned /*unused*/);

/// Call once the thread's state is that of `next`, or of the scheduler context if that is null, and
/// before the switch itself. It makes no stack check.
[[gnu::always_inline]] inline void observe_switch(goroutine* next) {
  const std::uint32_t timed = next != nullptr ? next->since & timed_bit : 0;
  if ((timed | static_cast<std::uint32_t>(observers.wants_switches)) != 0) [[unlikely]] {
    weft_call_on_system_stack(next, 0, tell_of_switch);
  }
}

/// Call when a goroutine goes on with no switch, having kept its thread.
void observe_resumption(goroutine& self);

void start_observers();
void update_coarse_time(nanoseconds now);

/// Zero if it is not known.
nanoseconds time_spent_waiting(const goroutine& waiting, nanoseconds now);

/// As statistics::scheduling_latency.
void read_latencies(std::span<std::uint64_t> counts);

}  // namespace weft::detail
