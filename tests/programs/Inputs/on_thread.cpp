// The reference driver: runs a workload on a plain thread.

#include <pthread.h>

#include <cstdlib>

#include "workload.h"

namespace {

counter tick_count;

void* tick(void*) {
  for (;;) {
    usleep(1000);
    increment(&tick_count);
  }
}

}  // namespace

void block() { usleep(20); }
void expect_preemption(void (*)(hog_control*)) {}
const counter* ticks() { return &tick_count; }

int main(int count, char** arguments) {
  REQUIRE(count == 2);
  pthread_t ticker{};
  REQUIRE(pthread_create(&ticker, nullptr, tick, nullptr) == 0);
  const long seeds = std::strtol(arguments[1], nullptr, 10);
  for (int seed = 0; seed < seeds; ++seed) workload(seed, stdout);
}
