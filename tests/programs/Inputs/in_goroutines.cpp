// Runs a workload in many goroutines at once, under constant preemption.

#include <cstdlib>
#include <string>
#include <vector>

#include "harness.hpp"
#include "workload.h"

namespace {

counter tick_count;

void tick() {
  for (;;) {
    weft::sleep_for(1ms);
    increment(&tick_count);
  }
}

char* report_of(int seed) {
  char* text = nullptr;
  std::size_t size = 0;
  FILE* report = open_memstream(&text, &size);
  REQUIRE(report != nullptr);
  // Each goroutine meets the segment edges at different calls.
  at_depth(seed % 32, [&] { workload(seed, report); });
  REQUIRE(fclose(report) == 0);
  return text;
}

}  // namespace

void block() { weft::sleep_for(20us); }
void expect_preemption(void (*hog)(hog_control*)) { require_preemption(hog); }
const counter* ticks() { return &tick_count; }

int main(int count, char** arguments) {
  REQUIRE(count == 2);
  const int seeds = std::stoi(arguments[1]);
  std::vector<char*> reports(seeds);
  weft::set_time_slice(100us);
  weft::go(tick);
  weft::run([&] {
    const neighbours witnesses;
    in_parallel(seeds, [&](int seed) { reports[seed] = report_of(seed); });
  });
  for (char* report : reports) {
    fputs(report, stdout);
    std::free(report);
  }
}
