// A goroutine that blocks in a system call gives up its P, and an idle P takes work from a busy
// one.
//
// RUN: %managed %s -o %t
// RUN: %run --procs 1 %t read
// RUN: %run --procs 1 %t read-holds
// RUN: %run --procs 2 %t steal
// RUN: %run --procs 1 %t nobody-steals

#include "harness.hpp"

namespace {

counter reading;
counter written;

// The writer waits for the read to begin, and then sleeps so that the read blocks.
int start_writer() {
  int ends[2];
  REQUIRE(pipe(ends) == 0);
  weft::go([end = ends[1]] {
    wait_until([] { return load(&reading) == 1; });
    weft::sleep_for(2ms);
    increment(&written);
    REQUIRE(write(end, "w", 1) == 1);
  });
  return ends[0];
}

void read_byte(int end) {
  char byte = 0;
  increment(&reading);
  REQUIRE(read(end, &byte, 1) == 1 && byte == 'w');
}

void read_hands_off() {
  read_byte(start_writer());
  REQUIRE(weft::stats().handoffs > 0);
}

// The control: when the reader keeps the P, the writer never runs.
void read_holds() {
  weft::go([] {
    const int end = start_writer();
    const weft::no_preempt guard;
    read_byte(end);
  });
  while (load(&reading) == 0) usleep(1000);
  usleep(100'000);
  REQUIRE(load(&written) == 0);
}

// The parent keeps its P, so its children can only leave that P's queue by theft.
void steal() {
  constexpr int children = 64;
  static counter finished;
  const weft::no_preempt guard;
  for (int index = 0; index < children; ++index) weft::go([] { increment(&finished); });
  while (load(&finished) < children) {
  }
  REQUIRE(weft::stats().steals > 0);
}

void nobody_steals() {
  in_parallel(64, [](int) { weft::yield(); });
  REQUIRE(weft::stats().steals == 0);
}

}  // namespace

int main(int, char** arguments) {
  return run_scenario(arguments, {{"read", in_goroutine<read_hands_off>},
                                  {"read-holds", read_holds},
                                  {"steal", in_goroutine<steal>},
                                  {"nobody-steals", in_goroutine<nobody_steals>}});
}
