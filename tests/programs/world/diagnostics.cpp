// What a stop says when it is held up.
//
// RUN: %managed %s -o %t
// RUN: %once env WEFT_MAXPROCS=2 %t nosplit 2>&1 | %once FileCheck %s --check-prefix=NOSPLIT
// RUN: %once env WEFT_MAXPROCS=2 %t sleeping 2>&1 | %once FileCheck %s --check-prefix=SLEEPING
// RUN: %run --fatal 'suspend cannot be nested' %t nested

#include "harness.hpp"

namespace {

counter entered;

[[gnu::noinline]] void spin_for_seconds() {
  const auto end = std::chrono::steady_clock::now() + 2500ms;
  while (std::chrono::steady_clock::now() < end) {
    for (volatile int turn = 0; turn < 100'000; turn = turn + 1) {
    }
  }
}

// NOSPLIT:      weft: a stop has waited 2 s for goroutine {{[0-9]+}}, which is in the nosplit
// NOSPLIT-SAME: function {{.*}}stubborn()
// NOSPLIT-NEXT: stopped
WEFT_NOSPLIT void stubborn() {
  increment(&entered);
  spin_for_seconds();
  increment(&entered);
}

// SLEEPING:      which is in the nopreempt function {{.*}}drowsy()
// SLEEPING-NEXT: stopped
WEFT_NOPREEMPT void drowsy() {
  increment(&entered);
  REQUIRE(usleep(2'500'000) == 0);
  increment(&entered);
}

template <void (*holder)()>
void stop_beside() {
  weft::go(holder);
  wait_until([] { return load(&entered) == 1; });
  weft::stop_the_world([](weft::world&) { REQUIRE(load(&entered) == 2); });
  dprintf(STDERR_FILENO, "stopped\n");
}

void nested() {
  weft::suspend(weft::goroutine_id(),
                [](weft::goroutine_view) { weft::stop_the_world([](weft::world&) {}); });
}

}  // namespace

int main(int /*argc*/, char** argv) {
  return run_scenario(argv, {{"nosplit", stop_beside<stubborn>},
                             {"sleeping", stop_beside<drowsy>},
                             {"nested", in_goroutine<nested>}});
}
