// A library that uses Weft itself.

#include "harness.hpp"

extern "C" void run_goroutines() {
  weft::run([] { at_depth(1000, [] { require_preemption(); }); });
}

extern "C" unsigned long current_goroutine() { return weft::goroutine_id(); }
