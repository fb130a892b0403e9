// A woken goroutine does not wait for a hog's slice to end, and wake-ups starve nobody. The slice
// here is 1,000 s, so a goroutine that waited for it would show as a hang.
//
// RUN: %managed %s -o %t
// DEFINE: %{long-slice} = %run --no-stress --debug slice=1000000000 %t
// RUN: %{long-slice} timer
// RUN: %{long-slice} thread
// RUN: %{long-slice} hog
// RUN: %{long-slice} system-call
// RUN: %{long-slice} pairs-and-third
// RUN: %{long-slice} timers-and-hogs
// RUN: %{long-slice} pairs-and-hogs
// RUN: %{long-slice} no-wakeups

#include <thread>

#include "harness.hpp"

namespace {

constexpr int rounds = 50;

// Call-free loops, one for each P.
class hogs {
 public:
  hogs() {
    for (int index = 0; index < count_; ++index) {
      group_.go([this, index] {
        while (load(&released_) == 0) increment(&steps_[index]);
      });
    }
    await_steps();
  }
  ~hogs() {
    increment(&released_);
    group_.wait();
  }
  hogs(const hogs&) = delete;
  hogs& operator=(const hogs&) = delete;

  // Blocks the calling thread until every one of them has run again.
  void await_steps() const {
    for (int index = 0; index < count_; ++index) {
      const int before = load(&steps_[index]);
      while (load(&steps_[index]) == before) usleep(100);
    }
  }

 private:
  int count_ = weft::max_procs();
  counter steps_[16]{};
  counter released_{};
  weft::wait_group group_;
};

std::uint64_t preemptions() {
  const weft::statistics now = weft::stats();
  return now.async_preemptions + now.sync_preemptions;
}

// Starts `body` while the Ps are free, and lets it go on once they are all hogged.
void beside_hogs(void (*body)(), void (*meanwhile)(const hogs&) = [](const hogs&) {}) {
  const weft::chan<int> start;
  weft::wait_group group;
  group.go([&] {
    start.recv();
    start.recv();
    body();
  });
  start.send(0);
  const hogs busy;
  const std::uint64_t before = preemptions();
  start.send(0);
  meanwhile(busy);
  group.wait();
  REQUIRE(preemptions() > before);
}

void woken_by_timers() {
  beside_hogs([] {
    for (int round = 0; round < rounds; ++round) {
      weft::sleep_for(300us);
      REQUIRE(weft::select(weft::on_timeout(300us)) == 0);
    }
  });
}

void woken_by_a_thread() {
  static const weft::chan<int> numbers;
  beside_hogs(
      [] {
        for (int round = 0; round < rounds; ++round) REQUIRE(numbers.recv() == round);
      },
      [](const hogs& busy) {
        for (int round = 0; round < rounds; ++round) {
          busy.await_steps();
          numbers.send(round);
        }
      });
}

// The waker never blocks again, and the woken goroutine is in its P's own queue.
void woken_by_a_hog() {
  const weft::chan<int> wake(1);
  counter answers{};
  weft::wait_group group;
  group.go([&] {
    while (wake.recv()) increment(&answers);
  });
  wake.send(0);
  wait_until([&] { return load(&answers) == 1; });
  in_parallel(weft::max_procs(), [&](int index) {
    for (int round = 2; round <= rounds; ++round) {
      if (index == 0) wake.send(0);
      while (load(&answers) < round) {
      }
    }
  });
  wake.close();
  group.wait();
}

void back_from_a_system_call() {
  beside_hogs([] {
    for (int round = 0; round < 10; ++round) usleep(5000);
  });
}

// Two goroutines on each P that keep waking each other, until `finished`.
void trade(counter& trades, const counter& finished) {
  in_parallel(weft::max_procs(), [&](int) {
    const weft::chan<int> table;
    const auto partner = weft::spawn([&] {
      while (table.recv()) increment(&trades);
    });
    while (load(&finished) == 0) table.send(0);
    table.close();
  });
}

void pairs_let_a_third_run() {
  counter trades{};
  counter finished{};
  const auto pairs = weft::spawn([&] { trade(trades, finished); });
  for (int round = 0; round < rounds; ++round) {
    const int before = load(&trades);
    while (load(&trades) == before) weft::sleep_for(100us);
    weft::yield();
    weft::spawn([] {}).get();
  }
  increment(&finished);
}

counter wakeups{};
counter stream_ended{};

void watch_hogs_and_stream(const hogs& busy) {
  for (int round = 0; round < 10; ++round) {
    const int before = load(&wakeups);
    wait_until([&] { return load(&wakeups) != before; });
    busy.await_steps();
  }
  increment(&stream_ended);
}

// Some of these sleepers are always due.
void timers_let_hogs_run() {
  const auto sleepers = [] {
    in_parallel(500, [](int) {
      for (; load(&stream_ended) == 0; increment(&wakeups)) weft::sleep_for(5us);
    });
  };
  beside_hogs(sleepers, watch_hogs_and_stream);
}

// A pair shares one slice, so here the slice has to end.
void pairs_let_hogs_run() {
  weft::set_time_slice(2ms);
  beside_hogs([] { trade(wakeups, stream_ended); }, watch_hogs_and_stream);
}

// The control: it is the wake-ups, and nothing else, that preempt above.
void nothing_wakes() {
  const hogs busy;
  const std::uint64_t before = preemptions();
  std::this_thread::sleep_for(100ms);
  REQUIRE(preemptions() == before);
}

}  // namespace

int main(int, char** arguments) {
  return run_scenario(arguments, {{"timer", woken_by_timers},
                                  {"thread", woken_by_a_thread},
                                  {"hog", woken_by_a_hog},
                                  {"system-call", back_from_a_system_call},
                                  {"pairs-and-third", in_goroutine<pairs_let_a_third_run>},
                                  {"timers-and-hogs", timers_let_hogs_run},
                                  {"pairs-and-hogs", pairs_let_hogs_run},
                                  {"no-wakeups", nothing_wakes}});
}
