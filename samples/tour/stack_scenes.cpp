// Nobody picks a stack size: stacks start small, grow on demand and never move.
#include <atomic>
#include <iostream>

#include <weft/weft.hpp>

#include "scenes.hpp"

namespace tour {
namespace {

constexpr int million = 1'000'000;

struct frame {
  int depth;
  const frame* caller;
};

// Links a local of every call into a list. The deepest call follows the list back to the top, and
// counts the frames that are still what they were.
int count_intact_frames(int depth, const frame* caller) {
  const frame here{.depth = depth, .caller = caller};
  if (depth < million) return count_intact_frames(depth + 1, &here);

  std::cout << "at depth " << depth << " the stack holds " << (weft::stats().stack_bytes >> 20U)
            << " MiB\n";
  int intact = 0;
  for (const frame* old = &here; old != nullptr; old = old->caller) {
    if (old->depth == depth - intact) ++intact;
  }
  return intact;
}

}  // namespace

void park_a_million() {
  const weft::chan<int> gate;
  weft::wait_group arrived;
  weft::wait_group finished;
  std::atomic<int> resumed = 0;

  arrived.add(million);
  for (int i = 0; i < million; ++i) {
    finished.go([&] {
      arrived.done();
      if (!gate.recv()) ++resumed;  // Parks until the channel is closed.
    });
  }
  arrived.wait();
  std::cout << million << " goroutines wait on one channel, with "
            << weft::stats().stack_bytes / million << " bytes of stack each\n";

  gate.close();
  finished.wait();
  std::cout << resumed << " resumed\n";
  expect(resumed == million, "every goroutine resumes");
}

void recurse_a_million_deep() {
  const int intact = count_intact_frames(1, nullptr);
  std::cout << intact << " pointers into older frames are still good\n";
  expect(intact == million, "frames stay where they are");
}

}  // namespace tour
