// What a stop says when it is held up, and what dump_goroutines prints.
//
// RUN: %managed %s -o %t
// RUN: %once env WEFT_MAXPROCS=2 %t nosplit 2>&1 | %once FileCheck %s --check-prefix=NOSPLIT
// RUN: %once env WEFT_MAXPROCS=2 %t sleeping 2>&1 | %once FileCheck %s --check-prefix=SLEEPING
// RUN: env WEFT_MAXPROCS=1 %t dump | FileCheck %s --check-prefix=DUMP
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

[[gnu::noinline]] void wait_for_work(const weft::chan<int>& work) {
  increment(&entered);
  REQUIRE(!work.recv());
}

[[gnu::noinline]] void wait_for_input(int descriptor) {
  weft::set_name("reader");
  char byte = 0;
  increment(&entered);
  REQUIRE(read(descriptor, &byte, 1) == 0);
}

bool has_settled() {
  int unsettled = 0;
  weft::stop_the_world([&](const weft::world& world) {
    world.for_each_goroutine([&](weft::goroutine_view view) {
      unsettled += view.state() == weft::goroutine_status::runnable ? 1 : 0;
    });
  });
  return unsettled == 0;
}

// DUMP:      102 goroutines
// DUMP:      100 goroutines waiting: {{([0-9]+ ){8}...$}}
// DUMP:        wait_for_work{{.*}}diagnostics.cpp:
// DUMP:      1 goroutine running: {{[0-9]+$}}
// DUMP-NEXT:   #0 {{.*}}dump{{.*}}diagnostics.cpp:
// DUMP:      1 goroutine in foreign code: {{[0-9]+}} (reader)
// DUMP-NEXT:   #0 {{.*}}wait_for_input{{.*}}diagnostics.cpp:
void dump() {
  const weft::chan<int> work;
  int ends[2];
  REQUIRE(pipe(ends) == 0);
  weft::wait_group group;
  for (int index = 0; index < 100; ++index) group.go(wait_for_work, work);
  group.go(wait_for_input, ends[0]);
  wait_until([] { return load(&entered) == 101 && has_settled(); });
  weft::dump_goroutines(STDOUT_FILENO);
  work.close();
  close(ends[1]);
  group.wait();
}

void nested() {
  weft::suspend(weft::goroutine_id(),
                [](weft::goroutine_view) { weft::stop_the_world([](weft::world&) {}); });
}

}  // namespace

int main(int /*argc*/, char** argv) {
  return run_scenario(argv, {{"nosplit", stop_beside<stubborn>},
                             {"sleeping", stop_beside<drowsy>},
                             {"dump", in_goroutine<dump>},
                             {"nested", in_goroutine<nested>}});
}
