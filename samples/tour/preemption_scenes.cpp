// One goroutine spins for ever while the main one sleeps. With a single P, the sleeper can only
// wake if the spinner is preempted.
#include <atomic>
#include <chrono>
#include <cstdint>
#include <iostream>

#include <weft/weft.hpp>

#include "scenes.hpp"

namespace tour {
namespace {

using namespace std::chrono_literals;

std::atomic<std::uint64_t> turns;

// The loop calls nothing, so it never meets a stack check: only a signal can stop it.
void busy_loop() {
  for (;;) turns.fetch_add(1, std::memory_order_relaxed);
}

// The same loop, as one unsafe range: the signal's handler looks it up in the maps and backs off.
// WEFT_NOSPLIT is [[nosplit]], spelled so that tools without the plugin accept it.
WEFT_NOSPLIT void nosplit_loop() {
  for (;;) turns.fetch_add(1, std::memory_order_relaxed);
}

[[gnu::noinline]] std::uint64_t fibonacci(std::uint64_t n) {
  return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2);
}

// The stack check at the start of each call doubles as a safe point, which needs no signal.
void calling_loop() {
  for (;;) turns += 1 + fibonacci(turns % 16);
}

void sleep_beside(void (*loop)()) {
  std::cout << "main: going to sleep for 5 ms\n";
  weft::go(loop);
  // Waking before the loop has started would prove nothing.
  while (turns == 0) weft::sleep_for(5ms);

  const auto stats = weft::stats();
  std::cout << "main: awake (preemptions: " << stats.async_preemptions << " by signal, "
            << stats.sync_preemptions << " at a stack check)\n";
}

}  // namespace

void sleep_beside_busy_loop() { sleep_beside(busy_loop); }
void sleep_beside_calling_loop() { sleep_beside(calling_loop); }
void sleep_beside_nosplit_loop() { sleep_beside(nosplit_loop); }

}  // namespace tour
