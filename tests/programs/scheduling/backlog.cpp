// A goroutine that starts others faster than they run steps aside for them.
//
// RUN: %managed %s -o %t
// RUN: %run --procs 1 %t

#include "harness.hpp"

namespace {

constexpr long children = 100'000;

// Counts the calls of `go` during which a child ran.
long count_pauses(void (*between_spawns)()) {
  counter finished{};
  long pauses = 0;
  weft::wait_group group;
  for (long child = 0; child < children; ++child) {
    between_spawns();
    const long before = load(&finished);
    group.go([&] { increment(&finished); });
    if (load(&finished) != before) ++pauses;
  }
  group.wait();
  REQUIRE(load(&finished) == children);
  return pauses;
}

}  // namespace

int main() {
  // Then nothing else makes it step aside.
  weft::set_time_slice(1h);
  weft::run([] {
    REQUIRE(count_pauses([] {}) > children / 100);
    // One that is tied to its thread gives way for a batch of them, not for each.
    const long pauses = count_pauses([] { getpid(); });
    REQUIRE(pauses > 0 && pauses < children / 100);
  });
}
