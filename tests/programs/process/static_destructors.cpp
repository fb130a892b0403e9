// No goroutine runs into a destroyed static, yet a destructor that waits for one still finishes.
//
// RUN: %managed %s -o %t
// RUN: %run %t made-before-start | FileCheck %s
// RUN: %run %t made-after-start | FileCheck %s
// RUN: %run %t exit-in-goroutine | FileCheck %s
// RUN: %run %t library-exit-in-goroutine | FileCheck %s
// RUN: %run %t library-exit-on-thread | FileCheck %s
// RUN: %run %t joins-workers | FileCheck %s
// RUN: %run %t joins-workers-in-goroutine | FileCheck %s
// RUN: %run %t joins-beside-bystanders | FileCheck %s
// RUN: %run %t joins-slowly-beside-sleepers | FileCheck %s
// RUN: %run %t waits-for-future | FileCheck %s
// RUN: %run %t takes-held-mutex | FileCheck %s
// RUN: %run %t starts-goroutines | FileCheck %s
// RUN: %run %t starts-the-runtime | FileCheck %s
//
// CHECK: destroyed

#include <err.h>

#include <cstdlib>
#include <future>
#include <mutex>
#include <thread>

#include "harness.hpp"

namespace {

// A static whose destructor calls `last_action`.
template <void (*last_action)()>
void at_destruction() {
  static const struct object {
    ~object() {
      last_action();
      puts("destroyed");
    }
  } instance;
}

counter table_destroyed;

// It lingers, so that a goroutine that could see the damage does.
void destroy_table() {
  increment(&table_destroyed);
  usleep(20'000);
}

void start_table_users() {
  static counter started;
  const std::initializer_list<void (*)()> pauses = {
      [] {}, [] { weft::yield(); }, [] { weft::sleep_for(1ms); }, [] { usleep(1000); }};
  for (auto* pause : pauses) {
    weft::go([pause] {
      increment(&started);
      for (;; pause()) REQUIRE(load(&table_destroyed) == 0);
    });
  }
  wait_until([&] { return load(&started) == static_cast<int>(pauses.size()); });
}

void made_before_start() {
  at_destruction<destroy_table>();
  start_table_users();
}

// This destructor is registered after anything that the runtime registered when it started.
void made_after_start() {
  start_table_users();
  at_destruction<destroy_table>();
}

class worker_pool {
 public:
  worker_pool() {
    for (int index = 0; index < 4; ++index) {
      workers_.go([this] {
        for (const int job : jobs_) {
          weft::sleep_for(1ms);
          for (int step = 0; step < job; ++step) increment(&steps_);
        }
      });
    }
  }
  ~worker_pool() {
    for (int job = 1; job <= 10; ++job) jobs_.send(job);
    jobs_.close();
    workers_.wait();
    REQUIRE(load(&steps_) == 55);
    puts("destroyed");
  }
  worker_pool(const worker_pool&) = delete;
  worker_pool& operator=(const worker_pool&) = delete;

 private:
  weft::chan<int> jobs_;
  weft::wait_group workers_;
  counter steps_{};
};

void joins_workers() { static worker_pool pool; }

// The table is destroyed first. Waiting for the workers must not wake the table's users.
void joins_beside_bystanders() {
  joins_workers();
  made_after_start();
}

// The wait outlasts the runtime's patience, and the sleepers' timers expire during it.
void joins_slowly_beside_sleepers() {
  at_destruction<[] {
    increment(&table_destroyed);
    weft::run([] {
      for (int nap = 0; nap < 150; ++nap) weft::sleep_for(1ms);
    });
  }>();
  for (int sleeper = 1; sleeper <= 20; ++sleeper) {
    weft::go([sleeper] {
      for (;; weft::sleep_for(sleeper * 5ms)) REQUIRE(load(&table_destroyed) == 0);
    });
  }
  weft::sleep_for(2ms);
}

void waits_for_future() {
  static counter stopping;
  static std::promise<void> stopped;
  weft::go([] {
    wait_until([] { return load(&stopping) == 1; });
    stopped.set_value();
  });
  at_destruction<[] {
    increment(&stopping);
    stopped.get_future().wait();
  }>();
}

// A logger's destructor takes the lock that a goroutine nearly always holds.
void takes_held_mutex() {
  static std::mutex mutex;
  static counter holds;
  weft::go([] {
    for (;; weft::sleep_for(1ms)) {
      const std::scoped_lock lock(mutex);
      increment(&holds);
      for (long turn = 0; turn < 10'000'000; ++turn) escape(&turn);
    }
  });
  while (load(&holds) == 0) usleep(100);
  at_destruction<[] { const std::scoped_lock lock(mutex); }>();
}

void use_goroutines() {
  weft::run([] { require_preemption(); });
}

void starts_goroutines() {
  use_goroutines();
  at_destruction<use_goroutines>();
}

template <void (*prepare)(), void (*leave)()>
void then() {
  prepare();
  leave();
}

void exit_in_goroutine() {
  weft::run([] { std::exit(0); });
}

// Here it is libc that calls exit.
void library_exit() { errx(0, "leaving"); }
void library_exit_on_thread() { std::thread(library_exit).join(); }

}  // namespace

int main(int, char** arguments) {
  return run_scenario(
      arguments, {{"made-before-start", made_before_start},
                  {"made-after-start", made_after_start},
                  {"exit-in-goroutine", then<made_after_start, exit_in_goroutine>},
                  {"library-exit-in-goroutine", then<made_after_start, in_goroutine<library_exit>>},
                  {"library-exit-on-thread", then<made_after_start, library_exit_on_thread>},
                  {"joins-workers", joins_workers},
                  {"joins-workers-in-goroutine", then<joins_workers, exit_in_goroutine>},
                  {"joins-beside-bystanders", joins_beside_bystanders},
                  {"joins-slowly-beside-sleepers", joins_slowly_beside_sleepers},
                  {"waits-for-future", waits_for_future},
                  {"takes-held-mutex", takes_held_mutex},
                  {"starts-goroutines", starts_goroutines},
                  {"starts-the-runtime", at_destruction<use_goroutines>}});
}
