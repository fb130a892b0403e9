// System calls that the runtime makes on any stack and in any state, so not through libc.
#pragma once

#include <linux/futex.h>
#include <sys/syscall.h>

#include <atomic>
#include <cerrno>
#include <cstdint>
#include <ctime>
#include <limits>
#include <type_traits>

#include "arch/arch.hpp"

namespace weft::detail {

/// A time on the steady clock, or a length of time, in nanoseconds.
using nanoseconds = std::int64_t;
inline constexpr nanoseconds microsecond = 1000;
inline constexpr nanoseconds millisecond = 1000 * microsecond;
inline constexpr nanoseconds second = 1000 * millisecond;
inline constexpr nanoseconds forever = std::numeric_limits<nanoseconds>::max();

template <typename Value>
long as_word(Value value) {
  if constexpr (std::is_null_pointer_v<Value>) {
    return 0;
  } else if constexpr (std::is_pointer_v<Value>) {
    return reinterpret_cast<long>(value);
  } else {
    return static_cast<long>(value);
  }
}

/// Gives -errno on failure.
template <typename... Arguments>
long system_call(long number, Arguments... arguments) {
  if constexpr (sizeof...(Arguments) < 6) {
    return system_call(number, arguments..., 0);
  } else {
    return raw_system_call(number, as_word(arguments)...);
  }
}

inline timespec to_timespec(nanoseconds time) { return {time / second, time % second}; }

/// Sleeps while `word` holds `value`. It may return early.
inline void futex_wait(const std::atomic<std::uint32_t>& word, std::uint32_t value,
                       nanoseconds deadline = forever) {
  const timespec time = to_timespec(deadline);
  system_call(SYS_futex, &word, FUTEX_WAIT_BITSET_PRIVATE, value,
              deadline == forever ? nullptr : &time, nullptr, FUTEX_BITSET_MATCH_ANY);
}

/// Wakes one sleeper. The word's memory may be gone already.
inline void futex_wake(const std::atomic<std::uint32_t>* word) {
  system_call(SYS_futex, word, FUTEX_WAKE_PRIVATE, 1);
}

inline void futex_wake_all(const std::atomic<std::uint32_t>* word) {
  system_call(SYS_futex, word, FUTEX_WAKE_PRIVATE, std::numeric_limits<int>::max());
}

inline void sleep_thread_until(nanoseconds deadline) {
  const timespec time = to_timespec(deadline);
  while (system_call(SYS_clock_nanosleep, CLOCK_MONOTONIC, TIMER_ABSTIME, &time) == -EINTR) {
  }
}

inline void yield_thread() { system_call(SYS_sched_yield); }

/// Waits for another thread to finish a few instructions, in which the kernel may have stopped it.
template <typename Condition>
void spin_until(Condition condition) {
  for (int round = 0; !condition(); ++round) {
    if (round < 200) {
      relax_cpu();
    } else {
      yield_thread();
    }
  }
}

}  // namespace weft::detail
