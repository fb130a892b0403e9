// gdb steps through a goroutine that is preempted all the time, and over calls that block.
//
// RUN: %once %managed -g %s -o %t
// DEFINE: %{next} = -ex next -ex 'shell sleep 0.02'
// DEFINE: %{step} = env WEFT_MAXPROCS=2 WEFT_DEBUG=slice=50 %gdb -ex 'break stepped' -ex run \
// DEFINE:   %{next} %{next} %{next} -ex 'tbreak grow' -ex continue -ex finish
// DEFINE: %{check} = FileCheck %s --implicit-check-not=SIGURG --check-prefixes
// RUN: %once %{step} %t | %once %{check}=CHECK
// RUN: %once %{step} -iex 'source %script' -ex next -ex next -ex next -ex next %t \
// RUN:   | %once %{check}=CHECK,SCRIPT

#include "harness.hpp"

namespace {

void work() {
  for (volatile int turn = 0; turn < 5'000'000; turn = turn + 1) continue;
}

int grow(int value) {
  volatile int large[5000];
  large[0] = value;
  return large[0];
}

// CHECK:  {{^[0-9]+}} work(); // first
// CHECK:  {{^[0-9]+}} for (
// CHECK:  {{^[0-9]+}} work(); // second
// CHECK:  {{^[0-9]+}} total = grow(7);
// CHECK:  grow (value=7)
// CHECK:  Value returned is $1 = 7
// SCRIPT: {{^[0-9]+}} weft::sleep_for(5ms);
// SCRIPT: {{^[0-9]+}} weft::yield();
// SCRIPT: {{^[0-9]+}} total = 0;
void stepped(volatile int& total) {
  work();  // first
  for (total = 0; total < 3; total = total + 1) continue;
  work();  // second
  total = grow(7);
  weft::sleep_for(5ms);
  weft::yield();
  total = 0;
}

}  // namespace

int main() {
  static hog_control hogs;
  for (int index = 0; index < 4; ++index) weft::go(spin, &hogs);
  volatile int total = 0;
  weft::wait_group group;
  group.go([&] { stepped(total); });
  group.wait();
}
