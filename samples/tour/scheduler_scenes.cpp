// The scheduler keeps every P busy: it takes a P away from a blocked thread, and an idle P steals.
#include <unistd.h>

#include <array>
#include <atomic>
#include <chrono>
#include <iostream>

#include <weft/weft.hpp>

#include "scenes.hpp"

namespace tour {

using namespace std::chrono_literals;

void block_in_read() {
  std::array<int, 2> pipe_ends{};
  expect(pipe(pipe_ends.data()) == 0, "a pipe opens");

  weft::wait_group writer;
  writer.go([&] {
    weft::sleep_for(5ms);  // By now the reader's thread is stuck in the kernel.
    expect(write(pipe_ends[1], "w", 1) == 1, "the write succeeds");
  });

  // This is libc's own read, with no wrapper. The monitor hands its P to another thread.
  char byte = 0;
  expect(read(pipe_ends[0], &byte, 1) == 1 && byte == 'w', "the reader gets the writer's byte");
  writer.wait();
  std::cout << "read returned '" << byte << "' (hand-offs: " << weft::stats().handoffs << ")\n";
}

void steal_work() {
  // New goroutines join the queue of the P that starts them, so the other P has to come for them.
  // On a busy machine its thread may sleep through a batch or two.
  weft::wait_group workers;
  for (int batch = 0; batch < 1000 && weft::stats().steals == 0; ++batch) {
    for (int i = 0; i < 100; ++i) {
      workers.go([] {
        std::atomic<int> work_left = 20'000;
        while (work_left > 0) --work_left;
      });
    }
    workers.wait();
  }
  std::cout << "an idle P took work from a busy one (steals: " << weft::stats().steals << ")\n";
  expect(weft::stats().steals > 0, "work is stolen");
}

}  // namespace tour
