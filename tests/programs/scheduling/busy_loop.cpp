// On one P, a goroutine spins while another sleeps for 5 ms. Does the sleeper wake?
//
// RUN: %managed %s -o %t
// DEFINE: %{normally} = %run --procs 1 %t
// DEFINE: %{without-signal} = %run --procs 1 --debug asyncpreemptoff=1 %t
// RUN: %{normally} call-free | FileCheck %s --check-prefix=ASYNC
// RUN: %{without-signal} call-free-holds | FileCheck %s --check-prefix=HELD
// RUN: %{without-signal} calling | FileCheck %s --check-prefix=SYNC
// RUN: %{normally} nosplit | FileCheck %s --check-prefix=HELD
// RUN: %{normally} nosplit-calling | FileCheck %s --check-prefix=HELD
// RUN: %{normally} nopreempt | FileCheck %s --check-prefix=HELD
// RUN: %{normally} no_preempt | FileCheck %s --check-prefix=HELD
// RUN: %weft-maps %t --json | %python %S/Inputs/describe_maps.py | FileCheck %s --check-prefix=MAPS
//
// ASYNC: woke after asynchronous preemption
// SYNC: woke after synchronous preemption
// HELD-NOT: woke
// HELD: gave up
// HELD-NOT: woke
//
// MAPS-DAG: nosplit_loop(): nosplit, no check, one unsafe range over the whole body
// MAPS-DAG: call_free_loop(): splittable, {{.*}}, some safe points
// MAPS-DAG: calling_loop(): splittable, check, some safe points

#include "harness.hpp"

counter started;
long turns;

[[gnu::noinline]] void take_turn() { ++turns; }

void call_free_loop() {
  increment(&started);
  for (;;) ++turns;
}

void calling_loop() {
  increment(&started);
  for (;;) take_turn();
}

WEFT_NOSPLIT void nosplit_loop() {
  increment(&started);
  for (;;) ++turns;
}

namespace {

WEFT_NOSPLIT void nosplit_calling_loop() { calling_loop(); }

WEFT_NOPREEMPT void nopreempt_loop() { at_depth(1000, calling_loop); }

void no_preempt_loop() {
  const weft::no_preempt guard;
  calling_loop();
}

template <void (*loop)()>
void sleep_beside() {
  weft::go(loop);
  do weft::sleep_for(5ms);
  while (load(&started) == 0);
  const auto stats = weft::stats();
  REQUIRE(stats.async_preemptions + stats.sync_preemptions > 0);
  dprintf(STDOUT_FILENO, "woke after %s preemption\n",
          stats.async_preemptions > 0 ? "asynchronous" : "synchronous");
}

// The main thread is not a goroutine, so it can give up on one.
template <void (*loop)()>
void give_up_on() {
  weft::go(sleep_beside<loop>);
  while (load(&started) == 0) usleep(1000);
  usleep(100'000);
  dprintf(STDOUT_FILENO, "gave up\n");
}

}  // namespace

int main(int, char** arguments) {
  return run_scenario(arguments, {{"call-free", in_goroutine<sleep_beside<call_free_loop>>},
                                  {"calling", in_goroutine<sleep_beside<calling_loop>>},
                                  {"call-free-holds", give_up_on<call_free_loop>},
                                  {"nosplit", give_up_on<nosplit_loop>},
                                  {"nosplit-calling", give_up_on<nosplit_calling_loop>},
                                  {"nopreempt", give_up_on<nopreempt_loop>},
                                  {"no_preempt", give_up_on<no_preempt_loop>}});
}
