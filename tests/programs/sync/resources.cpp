// What waiting costs: select allocates nothing, cancelled timers leave nothing behind, and a
// program at rest gives its memory back and does not tick.
//
// RUN: %once %weftxx -O2 -Wall -Wextra -Wpedantic -Werror -I%inputs %s -o %t
// RUN: %once %run %t select
// RUN: %once %run --no-stress %t timers
// RUN: %once %run --no-stress --procs 3 %t at-rest

#include <sys/resource.h>

#include <cstdlib>
#include <ctime>
#include <vector>

#include "harness.hpp"

namespace {

counter allocations{};

long resident_kibibytes() { return process_status("VmRSS: %ld"); }

void select_allocates_nothing() {
  const weft::chan<std::unique_ptr<int>> box(1);
  const std::vector<weft::chan<int>> idle(16);
  const std::stop_source source;
  auto value = std::make_unique<int>(7);
  const int before = load(&allocations);
  REQUIRE(before != 0);
  for (int round = 0; round < 100; ++round) {
    weft::select(weft::on_send(box, value), weft::on_recv(idle[0]), weft::otherwise());
    weft::select(weft::on_recv(box, [&](auto received) { value = std::move(*received); }));
    REQUIRE(weft::select(weft::on_recv_any(idle), weft::when(true, weft::on_recv(box)),
                         weft::on_stop(source.get_token()), weft::on_timeout(10us)) == 3);
  }
  REQUIRE(*value == 7);
  REQUIRE(load(&allocations) == before);
}

constexpr int million = 1'000'000;

// The partner ends each wait, so each timer is cancelled. They lie behind any that is pending.
void set_and_cancel_timeouts(int count) {
  const weft::chan<int> table;
  in_parallel(2, [&](int index) {
    for (int round = 0; round < count; ++round) {
      REQUIRE(weft::select(weft::when(index == 0, weft::on_send(table, round)),
                           weft::when(index == 1, weft::on_recv(table)),
                           weft::on_timeout(3h)) != 2);
    }
  });
}

void a_million_timers() {
  const weft::chan<int> gate;
  counter arrived{};
  weft::wait_group group;
  const auto wait_at_gate = [&](int index) {
    increment(&arrived);
    const auto limit = 1h + 1ms * (index * 7919L % million);
    REQUIRE(weft::select(weft::on_recv(gate), weft::on_timeout(limit)) == 0);
  };
  group.go(wait_at_gate, 0);
  set_and_cancel_timeouts(1000);
  const long before = resident_kibibytes();
  set_and_cancel_timeouts(million);
  // Their entries alone would take 16 MB.
  REQUIRE(resident_kibibytes() - before < 8 * 1024);

  for (int index = 1; index < million; ++index) group.go(wait_at_gate, index);
  wait_until([&] { return load(&arrived) == million; });
  set_and_cancel_timeouts(million / 10);
  const auto start = std::chrono::steady_clock::now();
  weft::sleep_for(1ms);
  REQUIRE(std::chrono::steady_clock::now() - start >= 1ms);
  gate.close();
  group.wait();
}

// A thread's count rises each time that it goes back to sleep.
long switches_of_other_threads() {
  const auto switches = [](int who) {
    rusage usage{};
    REQUIRE(getrusage(who, &usage) == 0);
    return usage.ru_nvcsw + usage.ru_nivcsw;
  };
  return switches(RUSAGE_SELF) - switches(RUSAGE_THREAD);
}

long microseconds_of_cpu() { return std::clock() * (million / CLOCKS_PER_SEC); }

// Either condition, if it never comes, shows as a hang.
void comes_to_rest() {
  const auto signals = weft::notify_signals({SIGTERM});
  const weft::ticker hourly(1h);
  const weft::cancel_scope scope;
  const auto parked = weft::spawn([&] { signals.recv(); });
  const long before = resident_kibibytes();

  constexpr int burst = 500;
  weft::wait_group deep;
  deep.add(burst + 1);
  long growth = 0;
  in_parallel(burst + 1, [&](int index) {
    if (index == burst) {
      wait_until([] { return weft::stats().stack_bytes > 100 * million; });
      growth = resident_kibibytes() - before;
    }
    at_depth(4000, [&] {
      deep.done();
      deep.wait();
    });
  });
  REQUIRE(growth > 30 * 1024);
  while (resident_kibibytes() - before > growth / 8) usleep(100'000);

  for (bool quiet = false; !quiet;) {
    const long switches = switches_of_other_threads();
    const long cpu = microseconds_of_cpu();
    usleep(1'500'000);
    quiet = switches_of_other_threads() == switches && microseconds_of_cpu() - cpu < 10'000;
  }
  scope.cancel();
}

}  // namespace

void* operator new(std::size_t size) {
  increment(&allocations);
  void* memory = std::malloc(size);
  REQUIRE(memory != nullptr);
  return memory;
}
void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, std::size_t) noexcept { std::free(memory); }

int main(int, char** arguments) {
  return run_scenario(arguments, {{"select", in_goroutine<select_allocates_nothing>},
                                  {"timers", in_goroutine<a_million_timers>},
                                  {"at-rest", comes_to_rest}});
}
