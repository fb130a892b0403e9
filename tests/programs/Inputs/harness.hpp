// Helpers for the test programs that use Weft.
#pragma once

#include <chrono>
#include <initializer_list>
#include <string_view>
#include <weft/weft.hpp>

#include "basics.h"
#include "frames.hpp"

using namespace std::chrono_literals;

struct scenario {
  std::string_view name;
  void (*body)();
};

// Runs the scenario that the first argument names. One build then serves many processes.
inline int run_scenario(char** arguments, std::initializer_list<scenario> scenarios) {
  REQUIRE(arguments[1] != nullptr);
  for (const scenario& candidate : scenarios) {
    if (candidate.name != arguments[1]) continue;
    candidate.body();
    return 0;
  }
  dprintf(STDERR_FILENO, "no scenario is named %s\n", arguments[1]);
  return 2;
}

// Makes a scenario's body out of a function that must run as a goroutine.
template <void (*body)()>
void in_goroutine() {
  weft::run(body);
}

// A condition that never comes shows as a hang.
template <class predicate>
void wait_until(const predicate& condition) {
  while (!condition()) weft::sleep_for(200us);
}

// Starts `count` goroutines that call `body(index)`, and waits for them.
template <class function>
void in_parallel(int count, const function& body) {
  weft::wait_group group;
  for (int index = 0; index < count; ++index) group.go([&body, index] { body(index); });
  group.wait();
}

// Returns only if `hog` can be preempted: it waits for one more hog to start than there are Ps.
inline void require_preemption(void (*hog)(hog_control*) = spin) {
  hog_control control{};
  const int hogs = weft::max_procs() + 1;
  weft::wait_group group;
  for (int index = 0; index < hogs; ++index) group.go([&control, hog] { hog(&control); });
  wait_until([&] { return load(&control.started) == hogs; });
  increment(&control.released);
  group.wait();
}

// While it lives, goroutines are parked on small stacks that they check when they wake.
class neighbours {
 public:
  neighbours() {
    for (int index = 0; index < count; ++index) {
      group_.go([this, index] {
        at_depth(index % 16, [this] {
          increment(&parked_);
          REQUIRE(!wake_.recv());
        });
      });
    }
    wait_until([this] { return load(&parked_) == count; });
  }
  ~neighbours() {
    wake_.close();
    group_.wait();
  }
  neighbours(const neighbours&) = delete;
  neighbours& operator=(const neighbours&) = delete;

 private:
  static constexpr int count = 200;
  counter parked_{};
  weft::chan<int> wake_;
  weft::wait_group group_;
};

// A number from /proc/self/status, such as "Threads: %ld".
inline long process_status(const char* format) {
  FILE* file = fopen("/proc/self/status", "r");
  REQUIRE(file != nullptr);
  long value = -1;
  char line[256];
  while (fgets(line, sizeof line, file) != nullptr && sscanf(line, format, &value) != 1) {
  }
  fclose(file);
  REQUIRE(value >= 0);
  return value;
}
