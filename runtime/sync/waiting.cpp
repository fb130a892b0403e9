#include "sync/waiting.hpp"

#include <unistd.h>

#include <algorithm>

#include "process/lifetime.hpp"

namespace weft::detail {

void wait_for_lock(short_lock& lock) {
  constexpr int spinning_rounds = 12;
  constexpr int yielding_rounds = spinning_rounds + 20;
  for (int round = 0;; ++round) {
    if (round < spinning_rounds) {
      // Backing off lets the holder do several operations while it has the cache line.
      for (int pause = 4 << std::min(round, 4); pause > 0; --pause) relax_cpu();
    } else if (round < yielding_rounds) {
      yield_thread();
    } else {
      refuse_after_fork();
      const int error_number = errno;
      call_blocking(usleep, 100U);
      errno = error_number;
    }
    if (!lock.taken.load(std::memory_order_relaxed) &&
        !lock.taken.exchange(true, std::memory_order_acquire)) {
      return;
    }
  }
}

void block_thread(waiter& self) {
  refuse_after_fork();
  const waiting_during_exit goroutines_may_run;
  self.event.wait();
}

}  // namespace weft::detail
