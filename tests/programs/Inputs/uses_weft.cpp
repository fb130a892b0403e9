// A library that uses Weft itself.

#include <csignal>

#include "harness.hpp"

extern "C" void run_goroutines() {
  weft::run([] { at_depth(1000, [] { require_preemption(); }); });
}

extern "C" void handle_signal() {
  const neighbours witnesses;
  std::signal(SIGTRAP, [](int) { REQUIRE(use_huge_frame(1) == 1); });
  weft::run([] { at_every_depth([] { __builtin_debugtrap(); }); });
}

extern "C" unsigned long current_goroutine() { return weft::goroutine_id(); }
