// Small things that every public header needs.
#pragma once

#include <chrono>
#include <cstdint>
#include <limits>

/// Marks a way into the runtime.
#define WEFT_API __attribute__((visibility("default")))

namespace weft::detail {

[[noreturn]] WEFT_API void fail(const char* message) noexcept;

/// Throws, or in a program without exceptions ends the process with the message.
template <typename Exception>
[[noreturn, gnu::noinline, gnu::cold]] void raise(const Exception& exception) {
#if __cpp_exceptions
  throw exception;
#else
  fail(exception.what());
#endif
}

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

}  // namespace weft::detail
