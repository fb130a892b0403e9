// Sleeping. A sleep is never cut short.
#pragma once

#include <chrono>
#include <cstdint>
#include <type_traits>

#include "weft/detail/support.hpp"

namespace weft {

namespace detail {
WEFT_API void sleep_for(std::int64_t nanoseconds) noexcept;
WEFT_API void sleep_until(std::int64_t steady_nanoseconds) noexcept;
}  // namespace detail

///   weft::sleep_for(5ms);
template <typename Count, typename Period>
void sleep_for(std::chrono::duration<Count, Period> duration) {
  detail::sleep_for(detail::to_nanoseconds(duration));
}

///   weft::sleep_until(std::chrono::steady_clock::now() + 5ms);
template <typename Clock, typename Duration>
void sleep_until(std::chrono::time_point<Clock, Duration> time) {
  const std::int64_t deadline = detail::to_nanoseconds(time.time_since_epoch());
  if constexpr (std::is_same_v<Clock, std::chrono::steady_clock>) {
    detail::sleep_until(deadline);
  } else {
    // Another clock may be set back during the sleep.
    for (;;) {
      const std::int64_t now = detail::to_nanoseconds(Clock::now().time_since_epoch());
      if (now >= deadline) return;
      std::int64_t remaining = 0;
      if (__builtin_sub_overflow(deadline, now, &remaining)) remaining = deadline;
      detail::sleep_for(remaining);
    }
  }
}

}  // namespace weft
