// Small things that every public header needs.
#pragma once

#if __cplusplus < 202002L
#error "Weft's headers need C++20: compile this file with -std=c++20 or later"
#endif

#include <chrono>
#include <cstdint>
#include <limits>
#include <type_traits>

/// Marks a way into the runtime.
#define WEFT_API __attribute__((visibility("default")))

namespace weft::detail {

[[noreturn]] WEFT_API void fail(const char* message) noexcept;

/// Throws, or in a program without exceptions ends the process with the message.
template <typename Exception>
[[noreturn, gnu::noinline, gnu::cold]] void raise(const Exception& exception) {
#if __cpp_exceptions
  throw exception;  // NOLINT(bugprone-exception-copy-constructor-throws): Asio's may.
#else
  fail(exception.what());
#endif
}

inline constexpr std::int64_t no_deadline = std::numeric_limits<std::int64_t>::max();

/// Rounds up, and saturates where a plain conversion would overflow.
template <typename Count, typename Period>
constexpr std::int64_t to_nanoseconds(std::chrono::duration<Count, Period> duration) {
  using limits = std::numeric_limits<std::int64_t>;
  const double estimate = std::chrono::duration<double, std::nano>(duration).count();
  constexpr double largest = 9.0e18;
  if (estimate >= largest) return limits::max();
  if (estimate > -largest) return std::chrono::ceil<std::chrono::nanoseconds>(duration).count();
  return limits::min();
}

/// The time on std::chrono::steady_clock that is so many nanoseconds from now.
WEFT_API std::int64_t steady_time_after(std::int64_t nanoseconds) noexcept;

template <typename Count, typename Period>
std::int64_t to_deadline(std::chrono::duration<Count, Period> timeout) {
  return steady_time_after(to_nanoseconds(timeout));
}

template <typename Clock, typename Duration>
std::int64_t to_deadline(std::chrono::time_point<Clock, Duration> time) {
  const std::int64_t deadline = to_nanoseconds(time.time_since_epoch());
  if (std::is_same_v<Clock, std::chrono::steady_clock> || deadline == no_deadline) return deadline;
  std::int64_t remaining = 0;
  const std::int64_t now = to_nanoseconds(Clock::now().time_since_epoch());
  return steady_time_after(__builtin_sub_overflow(deadline, now, &remaining) ? deadline
                                                                             : remaining);
}

}  // namespace weft::detail
