#pragma once

#include <ctime>

#include "os/system_call.hpp"

namespace weft::detail {

/// The time on std::chrono::steady_clock.
inline nanoseconds steady_now() {
  timespec time{};
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec * second + time.tv_nsec;
}

inline nanoseconds saturating_add(nanoseconds time, nanoseconds length) {
  return length > forever - time ? forever : time + length;
}

/// The same from the kernel itself: slow, but no sanitizer stands in for it.
inline nanoseconds kernels_steady_now() {
  timespec time{};
  system_call(SYS_clock_gettime, CLOCK_MONOTONIC, &time);
  return time.tv_sec * second + time.tv_nsec;
}

}  // namespace weft::detail
