// UndefinedBehaviorSanitizer, alone and beside the others, and LeakSanitizer alone.
//
// DEFINE: %{build} = %managed -fno-sanitize-recover=all %s -o %t
// RUN: %{build} -fsanitize=undefined
// RUN: env UBSAN_OPTIONS=print_stacktrace=1 %reports %t overflow | FileCheck %s
// RUN: %run --stderr '\A\Z' %t right
//
// With the shared runtime too.
// RUN: %once %{build} -fsanitize=address,undefined -lweft-shared
// RUN: %once env UBSAN_OPTIONS=print_stacktrace=1 %reports %t overflow | %once FileCheck %s
// RUN: %once %run --stderr '\A\Z' %t right
// RUN: %once %{build} -fsanitize=thread -lweft-shared
// RUN: %once %run --stderr '\A\Z' %t right
//
// RUN: %once %{build} -fsanitize=leak
// RUN: %once env LSAN_OPTIONS=fast_unwind_on_malloc=0 %reports %t leak \
// RUN:   | %once FileCheck %s --check-prefix=LEAK
// RUN: %once %run --stderr '\A\Z' %t right

#include <climits>
#include <cstdlib>
#include <memory>

#include "harness.hpp"

namespace {

// CHECK: undefined.cpp:[[#@LINE+4]]:{{.*}} signed integer overflow
// CHECK: at_depth
[[gnu::noinline]] void overflow() {
  volatile int largest = INT_MAX;
  largest = largest + 1;
}

void overflow_deep_down() { at_depth(100, overflow); }

// LEAK: Direct leak of 777 byte(s)
// LEAK:   undefined.cpp:[[#@LINE+1]]
void leak() { escape(std::malloc(777)); }

void right() {
  weft::go([held = std::make_unique<int>()] { weft::sleep_for(1h); });
  in_parallel(4, [](int) {
    at_every_depth([] {
      try {
        throw 1;
      } catch (int) {
        weft::yield();
      }
    });
  });
  require_preemption();
}

}  // namespace

int main(int /*argc*/, char** argv) {
  return run_scenario(argv, {{"overflow", in_goroutine<overflow_deep_down>},
                             {"leak", in_goroutine<leak>},
                             {"right", right}});
}
