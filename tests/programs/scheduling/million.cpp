// Nobody picks a stack size: a million goroutines fit, and so do a million frames.
//
// RUN: %managed %s -o %t
// RUN: %run %t goroutines
// RUN: %run %t frames

#include "harness.hpp"

namespace {

constexpr int million = 1'000'000;

// Counted, because this kernel's limit may be above the default.
void require_default_mapping_limit() {
  constexpr int default_max_map_count = 65530;
  FILE* maps = fopen("/proc/self/maps", "r");
  REQUIRE(maps != nullptr);
  int mappings = 0;
  for (int byte = 0; (byte = fgetc(maps)) != EOF;) mappings += byte == '\n' ? 1 : 0;
  fclose(maps);
  REQUIRE(mappings < default_max_map_count);
}

void park_and_resume() {
  const weft::chan<int> wake;
  counter arrived{};
  counter resumed{};
  weft::wait_group group;
  for (int index = 0; index < million; ++index) {
    group.go([&] {
      increment(&arrived);
      REQUIRE(!wake.recv());
      increment(&resumed);
    });
  }
  wait_until([&] { return load(&arrived) == million; });
  REQUIRE(weft::num_goroutines() == million + 1);
  REQUIRE(load(&resumed) == 0);
  require_default_mapping_limit();
  wake.close();
  group.wait();
  REQUIRE(load(&resumed) == million);
}

struct frame {
  frame* caller;
  int depth;
  bool visited;
};

// The deepest frame parks, then reads and writes every older one through its pointers.
[[gnu::noinline]] void descend(frame* caller, int depth) {
  frame self{caller, depth, false};
  if (depth < million) {
    descend(&self, depth + 1);
  } else {
    weft::sleep_for(1ms);
    REQUIRE(weft::stats().stack_bytes > million * sizeof(frame));
    int expected = million;
    for (frame* older = &self; older != nullptr; older = older->caller) {
      REQUIRE(older->depth == expected--);
      older->visited = true;
    }
    REQUIRE(expected == 0);
  }
  escape(&self);
  REQUIRE(self.visited);
}

void recurse_and_shrink() {
  descend(nullptr, 1);
  REQUIRE(weft::stats().stack_growths > 0);
  wait_until([] { return weft::stats().stack_bytes < 1024 * 1024; });
}

}  // namespace

int main(int, char** arguments) {
  return run_scenario(arguments, {{"goroutines", in_goroutine<park_and_resume>},
                                  {"frames", in_goroutine<recurse_and_shrink>}});
}
