// Keeping away from a lock that another thread is using.
//
// Two cores that take turns at one cache line do far less than one core alone. So a thread that
// keeps colliding stays away for longer and longer, and the other runs at full speed meanwhile.
// One that collides seldom is back almost at once.
#pragma once

#include <algorithm>

#include "os/clock.hpp"

namespace weft::detail {

class backoff {
 public:
  /// Call on finding a lock taken.
  void wait() {
    const nanoseconds now = steady_now();
    // The other thread has probably been staying away for as long as this one did.
    const bool again = now - last_end_ < 2 * delay_ + 2 * shortest;
    // Long waits make collisions rare enough to look frequent, so start afresh now and then.
    delay_ = again && ++repeats_ % 128 != 0 ? std::clamp(2 * delay_, shortest, longest) : shortest;
    last_end_ = now + delay_;
    while (steady_now() < last_end_) relax_cpu();
  }

 private:
  static constexpr nanoseconds shortest = 100;
  static constexpr nanoseconds longest = 12 * microsecond;

  nanoseconds last_end_ = 0;
  nanoseconds delay_ = 0;
  unsigned repeats_ = 0;
};

}  // namespace weft::detail
