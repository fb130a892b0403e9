// How long to keep away from something that another thread is using.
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
  /// Call at a collision. Gives the time at which to try again.
  nanoseconds next(nanoseconds now, nanoseconds shortest, nanoseconds longest) {
    // The other thread has probably been staying away for as long as this one did.
    const bool again = now - last_end_ < 2 * delay_ + 2 * shortest;
    // Long waits make collisions rare enough to look frequent, so start afresh now and then.
    delay_ = again && ++repeats_ % 128 != 0 ? std::clamp(2 * delay_, shortest, longest) : shortest;
    last_end_ = now + delay_;
    return last_end_;
  }

  void wait_for_lock() {
    const nanoseconds end = next(steady_now(), 100, 12 * microsecond);
    while (steady_now() < end) relax_cpu();
  }

 private:
  nanoseconds last_end_ = 0;
  nanoseconds delay_ = 0;
  unsigned repeats_ = 0;
};

}  // namespace weft::detail
