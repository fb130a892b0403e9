// Outside a goroutine, instrumented code behaves as if it had been built without the plugin.
//
// RUN: %managed %s -o %t
// RUN: %run %t never-started | FileCheck %s
// RUN: %run %t beside-goroutines | FileCheck %s
// RUN: env START_BEFORE_MAIN=1 %run %t beside-goroutines | FileCheck %s
//
// CHECK: before main
// CHECK-NEXT: in main
// CHECK-NEXT: after main

#include <alloca.h>

#include <csetjmp>
#include <csignal>
#include <cstdlib>
#include <thread>

#include "harness.hpp"

namespace {

counter locals_made;
counter locals_destroyed;

struct local {
  local() { increment(&locals_made); }
  ~local() { increment(&locals_destroyed); }
  int uses = 0;
};

thread_local local per_thread_object;
thread_local int per_thread_number = 7;

WEFT_NOSPLIT int unsplit(int value) { return use_huge_frame(value); }

// Everything that the plugin rewrites, and that a signal handler may also do.
void exercise() {
  REQUIRE(weft::goroutine_id() == 0);
  at_depth(2000, [] { REQUIRE(unsplit(3) == 3); });
  escape(memset(alloca(per_thread_number * 1000), 1, per_thread_number * 1000));
  std::jmp_buf landing;
  if (setjmp(landing) == 0) std::longjmp(landing, 1);
  int numbers[] = {2, 1};
  std::qsort(numbers, 2, sizeof(int), [](const void* left, const void* right) {
    return *static_cast<const int*>(left) - *static_cast<const int*>(right);
  });
  REQUIRE(numbers[0] == 1);
}

void exercise_new_thread() {
  REQUIRE(per_thread_object.uses++ == 0 && per_thread_number++ == 7);
  exercise();
  try {
    at_depth(100, [] { throw 5; });
  } catch (int thrown) {
    REQUIRE(thrown == 5);
  }
  // The handler sees the variables of the thread that it interrupts.
  std::signal(SIGUSR1, [](int) {
    exercise();
    ++per_thread_number;
  });
  std::raise(SIGUSR1);
  REQUIRE(per_thread_number == 9);
}

[[gnu::constructor(101)]] void before_other_constructors() { exercise(); }

struct around_main {
  around_main() {
    exercise_new_thread();
    if (std::getenv("START_BEFORE_MAIN") != nullptr) weft::run([] { require_preemption(); });
    puts("before main");
  }
  ~around_main() {
    exercise();
    REQUIRE(load(&locals_destroyed) == load(&locals_made));
    puts("after main");
  }
} const instance;

void on_threads() {
  for (int index = 0; index < 20; ++index) std::thread(exercise_new_thread).join();
  REQUIRE(load(&locals_made) == 21 && load(&locals_destroyed) == 20);
  REQUIRE(per_thread_object.uses == 1 && per_thread_number == 9);
  puts("in main");
}

void never_started() {
  REQUIRE(process_status("Threads: %ld") == 1);
  on_threads();
}

// A thread that a goroutine starts is a plain thread too.
void beside_goroutines() {
  static hog_control control;
  weft::go(spin, &control);
  weft::run([] {
    std::thread([] { exercise(); }).join();
    require_preemption();
  });
  on_threads();
}

}  // namespace

int main(int, char** arguments) {
  return run_scenario(arguments,
                      {{"never-started", never_started}, {"beside-goroutines", beside_goroutines}});
}
