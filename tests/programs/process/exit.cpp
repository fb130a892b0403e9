// The process ends promptly, with its status and its output, whatever the goroutines are doing.
//
// RUN: %managed %s -o %t
// DEFINE: %{exits} = %run --status 7 %t
// RUN: %{exits} return | FileCheck %s
// RUN: %{exits} exit | FileCheck %s
// RUN: %{exits} exit-in-goroutine | FileCheck %s
// RUN: %{exits} exit-in-nosplit | FileCheck %s
// RUN: %{exits} exit-in-callback | FileCheck %s
// RUN: %{exits} exit-on-thread | FileCheck %s
// RUN: %{exits} return-beside-nosplit | FileCheck %s
// RUN: %run --status=-6 %t abort
//
// CHECK: buffered output
// CHECK-NEXT: exit handler

#include <cstdlib>
#include <thread>

#include "harness.hpp"

namespace {

constexpr int status = 7;

// Leaves a goroutine in every state.
void get_busy() {
  static hog_control control;
  static counter arrived;
  std::atexit([] { at_depth(1000, [] { puts("exit handler"); }); });
  puts("buffered output");
  const std::initializer_list<void (*)()> steps = {
      [] { spin(&control); },
      [] { weft::yield(); },
      [] { weft::sleep_for(1h); },
      [] { weft::sleep_for(10us); },
      [] { weft::chan<int>().send(1); },
      [] { pause(); },
      [] { fflush(stderr); },
      [] { weft::run([] { at_depth(500, [] {}); }); },
  };
  for (auto* step : steps) {
    weft::go([step] {
      increment(&arrived);
      for (;;) step();
    });
  }
  wait_until([&] { return load(&arrived) == static_cast<int>(steps.size()); });
}

void leave() { std::exit(status); }

WEFT_NOSPLIT void leave_in_nosplit() { std::exit(status); }

void leave_in_callback() {
  int numbers[2] = {};
  std::qsort(numbers, 2, sizeof(int), [](const void*, const void*) -> int { std::exit(status); });
}

void start_nosplit_loop() {
  static counter started;
  weft::go([]() WEFT_NOSPLIT {
    increment(&started);
    for (;;) escape(&started);
  });
  while (load(&started) == 0) usleep(200);
}

}  // namespace

int main(int, char** arguments) {
  get_busy();
  return status + run_scenario(arguments, {{"return", [] {}},
                                           {"exit", leave},
                                           {"exit-in-goroutine", in_goroutine<leave>},
                                           {"exit-in-nosplit", in_goroutine<leave_in_nosplit>},
                                           {"exit-in-callback", in_goroutine<leave_in_callback>},
                                           {"exit-on-thread", [] { std::thread(leave).join(); }},
                                           {"return-beside-nosplit", start_nosplit_loop},
                                           {"abort", in_goroutine<std::abort>}});
}
