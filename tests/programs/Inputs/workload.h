// A workload is code that does not know Weft. It is built twice: plain with on_thread.cpp, and
// managed with in_goroutines.cpp. Both drivers call it for seeds 0 to N - 1 and print its
// reports in that order, so the two programs must print the same text.
#pragma once

#include "basics.h"

C_LINKAGE void workload(int seed, FILE* report);

// The drivers define the rest.

// Blocks the caller for a moment.
C_LINKAGE void block(void);

// In a goroutine, returns only if `hog` can be preempted.
C_LINKAGE void expect_preemption(void (*hog)(struct hog_control*));

// A count that another goroutine, or thread, raises about once a millisecond.
C_LINKAGE const struct counter* ticks(void);

// A call-free loop that, on one P, ends only if it is preempted.
static inline void spin_until_tick(void) {
  const struct counter* count = ticks();
  const int first = load(count);
  while (load(count) == first) {
  }
}
