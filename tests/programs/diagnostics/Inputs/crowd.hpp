// Goroutines in known places, for a dump or a debugger to find.
#pragma once

#include <unistd.h>

#include "harness.hpp"

inline counter arrivals;

[[gnu::noinline]] inline void wait_for_work(const weft::chan<int>& work) {
  increment(&arrivals);
  REQUIRE(!work.recv());
}

[[gnu::noinline]] inline void wait_for_input(int descriptor) {
  weft::set_name("reader");
  char byte = 0;
  increment(&arrivals);
  REQUIRE(read(descriptor, &byte, 1) == 0);
}

// While it lives, `workers` goroutines wait on a channel and one is in a system call.
class crowd {
 public:
  explicit crowd(int workers = 100) {
    REQUIRE(pipe(ends_) == 0);
    for (int index = 0; index < workers; ++index) group_.go(wait_for_work, work_);
    group_.go(wait_for_input, ends_[0]);
    wait_until([&] { return load(&arrivals) == workers + 1 && has_settled(); });
  }
  ~crowd() {
    work_.close();
    close(ends_[1]);
    group_.wait();
  }
  crowd(const crowd&) = delete;
  crowd& operator=(const crowd&) = delete;

 private:
  static bool has_settled() {
    int busy = 0;
    int foreign = 0;
    weft::stop_the_world([&](const weft::world& world) {
      world.for_each_goroutine([&](weft::goroutine_view view) {
        if (view.id() == weft::goroutine_id()) return;
        busy += view.state() != weft::goroutine_status::waiting ? 1 : 0;
        foreign += view.state() == weft::goroutine_status::foreign ? 1 : 0;
      });
    });
    return busy == 1 && foreign == 1;
  }

  weft::chan<int> work_;
  int ends_[2]{};
  weft::wait_group group_;
};
