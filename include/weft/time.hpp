// Sleeping. A sleep is never cut short, except by a cancel_scope, and then it throws
// std::system_error.
#pragma once

#include <chrono>
#include <cstdint>
#include <type_traits>

#include "weft/detail/waiting.hpp"

namespace weft {

namespace detail {
WEFT_API wait_status sleep_for(std::int64_t nanoseconds) noexcept;
WEFT_API wait_status sleep_until(std::int64_t steady_nanoseconds) noexcept;
}  // namespace detail

///   weft::sleep_for(5ms);
template <typename Count, typename Period>
void sleep_for(std::chrono::duration<Count, Period> duration) {
  detail::raise_if_interrupted(detail::sleep_for(detail::to_nanoseconds(duration)));
}

///   weft::sleep_until(std::chrono::steady_clock::now() + 5ms);
template <typename Clock, typename Duration>
void sleep_until(std::chrono::time_point<Clock, Duration> time) {
  // Any other clock may be set back during the sleep.
  do {
    detail::raise_if_interrupted(detail::sleep_until(detail::to_deadline(time)));
  } while (!std::is_same_v<Clock, std::chrono::steady_clock> &&
           detail::to_nanoseconds(Clock::now().time_since_epoch()) <
               detail::to_nanoseconds(time.time_since_epoch()));
}

}  // namespace weft
