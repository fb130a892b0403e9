// A goroutine that refuses preemption for seconds is named once, and only if others are waiting.
//
// RUN: %once %managed %s -o %t
// RUN: %once sh -c "WEFT_MAXPROCS=1 timeout 60 %t 2> %t.log"
// RUN: FileCheck %s < %t.log && count 2 < %t.log

#include <sys/wait.h>

#include <thread>

#include "harness.hpp"

namespace {

counter released;

// CHECK-DAG: weft: stall: goroutine {{[0-9]+}} (spinner) has refused preemption for 2 s while others wait; it is in the nosplit function {{.*}}spin_stubbornly()
WEFT_NOSPLIT void spin_stubbornly() {
  while (load(&released) == 0) continue;
}

// CHECK-DAG: (sleeper) {{.*}} it is in a no_preempt scope, in {{.*}}sleep_stubbornly() at {{.*}}stall.cpp:
void sleep_stubbornly() {
  const weft::no_preempt scope;
  REQUIRE(usleep(3'000'000) == 0);
}

void hold(const char* name, void (*stubborn)(), bool with_rival) {
  if (fork() != 0) return;
  std::thread([] {
    std::this_thread::sleep_for(3s);
    increment(&released);
  }).detach();
  weft::run([&] {
    weft::set_name(name);
    const weft::no_preempt until_then;
    if (with_rival) weft::go([] {});
    stubborn();
  });
  _exit(0);
}

}  // namespace

int main() {
  hold("spinner", spin_stubbornly, true);
  hold("sleeper", sleep_stubbornly, true);
  hold("alone", sleep_stubbornly, false);
  for (int status = 0; wait(&status) > 0;) REQUIRE(status == 0);
}
