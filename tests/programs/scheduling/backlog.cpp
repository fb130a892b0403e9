// A goroutine that starts others faster than they run steps aside for them.
//
// RUN: %managed %s -o %t
// RUN: %run --procs 1 %t

#include <algorithm>

#include "harness.hpp"

namespace {

constexpr long children = 100'000;

long largest_backlog(void (*between_spawns)()) {
  counter finished{};
  long largest = 0;
  weft::wait_group group;
  for (long started = 1; started <= children; ++started) {
    between_spawns();
    group.go([&] { increment(&finished); });
    largest = std::max<long>(largest, started - load(&finished));
  }
  group.wait();
  REQUIRE(load(&finished) == children);
  return largest;
}

}  // namespace

int main() {
  // Then nothing else makes it step aside.
  weft::set_time_slice(1h);
  weft::run([] {
    REQUIRE(largest_backlog([] {}) < 1000);
    // One that is tied to its thread gives way for a time, not for a number of children.
    REQUIRE(largest_backlog([] { getpid(); }) < children);
  });
}
