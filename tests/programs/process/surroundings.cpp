// Goroutines keep working under what servers, profilers and shells do to a process.
//
// RUN: %managed %s -o %t
// RUN: %run %t set-group
// RUN: %run %t close-descriptors
// RUN: %run %t stop-and-continue
// RUN: %run %t profile
// RUN: %run prlimit --as=2000000000 %t deep-and-many
// RUN: %run prlimit --stack=1048576 %t deep-and-many
// RUN: %run prlimit --sigpending=0 %t deep-and-many
// RUN: %run --fatal memory prlimit --as=500000000 %t exhaust-memory

#include <execinfo.h>
#include <sys/time.h>
#include <sys/wait.h>

#include <csignal>

#include "harness.hpp"

namespace {

// Runs `action` beside goroutines that are busy at every stack depth.
template <void (*action)()>
void beside_busy_goroutines() {
  weft::set_time_slice(200us);
  const neighbours witnesses;
  counter done{};
  in_parallel(5, [&](int index) {
    if (index == 0) {
      action();
      increment(&done);
    }
    while (load(&done) == 0) at_every_depth([] {});
  });
  require_preemption();
}

// glibc does this by sending a signal of its own to every thread.
void set_group() {
  for (int round = 0; round < 20; ++round) REQUIRE(setgid(getgid()) == 0);
}

void close_descriptors() {
  closefrom(STDERR_FILENO + 1);
  weft::sleep_for(1ms);
}

void stop_and_continue() {
  const pid_t parent = getpid();
  const pid_t child = fork();
  if (child == 0) {
    for (int round = 0; round < 10; ++round) {
      REQUIRE(kill(parent, round % 2 == 0 ? SIGSTOP : SIGCONT) == 0 && usleep(3000) == 0);
    }
    _exit(0);
  }
  int status = -1;
  REQUIRE(waitpid(child, &status, 0) == child && status == 0);
}

// A sampling profiler unwinds from whatever instruction its signal lands on.
void profile() {
  static counter samples;
  const auto sample = [](int) {
    void* frames[256];
    REQUIRE(backtrace(frames, 256) > 0);
    increment(&samples);
  };
  // The first backtrace loads the unwinder, which a handler must not do.
  sample(0);
  std::signal(SIGPROF, sample);
  const itimerval period{{0, 500}, {0, 500}};
  REQUIRE(setitimer(ITIMER_PROF, &period, nullptr) == 0);
  wait_until([] { return load(&samples) > 40; });
}

void deep_and_many() {
  const neighbours witnesses;
  weft::run([] { at_depth(100'000, [] { REQUIRE(use_huge_frame(1) == 1); }); });
  require_preemption();
}

[[gnu::noinline]] void exhaust_memory(int mebibytes) {
  char frame[1024 * 1024];
  if (mebibytes > 0) exhaust_memory(mebibytes - 1);
  escape(frame);
}

}  // namespace

int main(int, char** arguments) {
  return run_scenario(arguments, {{"set-group", beside_busy_goroutines<set_group>},
                                  {"close-descriptors", beside_busy_goroutines<close_descriptors>},
                                  {"stop-and-continue", beside_busy_goroutines<stop_and_continue>},
                                  {"profile", beside_busy_goroutines<profile>},
                                  {"deep-and-many", deep_and_many},
                                  {"exhaust-memory", in_goroutine<[] { exhaust_memory(500); }>}});
}
