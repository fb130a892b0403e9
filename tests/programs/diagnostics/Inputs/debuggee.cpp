// What the tests of gdb and perf look at.

#include <csignal>
#include <cstdlib>

#include "crowd.hpp"

counter released;

[[gnu::noinline]] void innermost() {
  volatile int local = 0;
  local = local + 1;
}

// Only a checkpoint of its own makes it give way.
[[gnu::noinline]] void give_way_politely() {
  weft::set_name("polite");
  while (load(&released) == 0) const weft::no_preempt between_checkpoints;
}

[[gnu::noinline]] void hog() {
  weft::set_name("hog");
  while (load(&released) == 0) continue;
}

template <void (*last)()>
[[gnu::noinline]] void through_callback() {
  int numbers[2] = {};
  std::qsort(numbers, 2, sizeof(int), [](const void*, const void*) {
    at_depth(30, last);
    return 0;
  });
}

template <void (*body)()>
[[gnu::noinline]] void outermost() {
  at_depth(100, body);
  escape(&released);
}

[[gnu::noinline]] void sleep_deeply() {
  weft::set_name("sleeper");
  volatile int answer = 42;
  weft::sleep_for(answer * 1h);
  answer = 0;
}

template <void (*last)()>
void in_company() {
  const crowd waiting(2);
  weft::go(outermost<sleep_deeply>);
  weft::sleep_for(1ms);
  weft::go(outermost<hog>);
  weft::go(outermost<give_way_politely>);
  while (weft::stats().async_preemptions == 0 || weft::stats().sync_preemptions == 0) {
    weft::sleep_for(5ms);
  }
  weft::go(outermost<through_callback<last>>);
  for (;;) pause();
}

[[gnu::noinline]] void fault() { *reinterpret_cast<volatile int*>(0x18) = 1; }

[[gnu::noinline]] void burn() {
  for (volatile long turn = 0; turn < 100'000'000; turn = turn + 1) continue;
  escape(&released);
}

[[gnu::noinline]] void profiled() {
  at_depth(30, burn);
  escape(&released);
}

void profile() {
  weft::wait_group group;
  group.go(profiled);
  group.wait();
}

int main(int /*argc*/, char** argv) {
  return run_scenario(
      argv, {{"live", in_company<innermost>}, {"crash", in_company<fault>}, {"profile", profile}});
}
