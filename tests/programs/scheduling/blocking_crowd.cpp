// 20,000 goroutines in blocking foreign calls all finish; threads are capped, and then retire.
//
// RUN: %managed %s -o %t
// RUN: %run %t small-limit
// RUN: %once %run --procs 2 --no-stress %t default-limit
// RUN: %run --procs 2 --stderr 'weft: .*thread' %t limit-gives-way

#include <pthread.h>

#include <algorithm>

#include "harness.hpp"

namespace {

constexpr int crowd = 20'000;

// The main thread and the runtime's own, which run no goroutines.
constexpr long other_threads = 4;

long live_threads() { return process_status("Threads: %ld"); }

// Returns the most threads that the main thread saw meanwhile.
long block_crowd(useconds_t duration) {
  static counter finished;
  weft::go([duration] {
    in_parallel(crowd, [duration](int) {
      REQUIRE(usleep(duration) == 0);
      increment(&finished);
    });
  });
  long peak = 0;
  while (load(&finished) < crowd) {
    peak = std::max(peak, live_threads());
    usleep(2000);
  }
  // Without hand-off there would be one thread for each P.
  REQUIRE(peak > weft::max_procs() + other_threads);
  return peak;
}

void small_limit() {
  weft::set_max_threads(50);
  REQUIRE(block_crowd(1000) <= 50 + other_threads);
}

void default_limit() {
  REQUIRE(block_crowd(1'000'000) <= 10'000 + other_threads);
  while (live_threads() > 16 || weft::stats().threads > 16) usleep(50'000);
  weft::run([] { require_preemption(); });
}

// No call returns until more are in progress than the limit allows.
void limit_gives_way() {
  constexpr int limit = 4;
  weft::set_max_threads(limit);
  pthread_barrier_t barrier;
  REQUIRE(pthread_barrier_init(&barrier, nullptr, limit + 1) == 0);
  in_parallel(limit + 1, [&](int) { pthread_barrier_wait(&barrier); });
}

}  // namespace

int main(int, char** arguments) {
  return run_scenario(arguments, {{"small-limit", small_limit},
                                  {"default-limit", default_limit},
                                  {"limit-gives-way", limit_gives_way}});
}
