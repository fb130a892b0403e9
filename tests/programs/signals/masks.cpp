// Blocking every signal does not stop preemption, and the runtime's threads unblock no others.
//
// RUN: %with-foreign-signals -o %t
// RUN: %run %t before-start
// RUN: %run %t managed
// RUN: %run %t foreign
// RUN: %run %t system-call
// RUN: %run %t sigwait

#include <sys/syscall.h>

#include "Inputs/foreign_signals.hpp"
#include "harness.hpp"

namespace {

sigset_t every_signal() {
  sigset_t all;
  sigfillset(&all);
  return all;
}

void managed_block_all() {
  const sigset_t all = every_signal();
  REQUIRE(sigprocmask(SIG_BLOCK, &all, nullptr) == 0);
}

void before_start() {
  managed_block_all();
  require_preemption();
}

template <void (*block_all)()>
void inside_goroutines() {
  require_preemption([](hog_control* control) {
    block_all();
    spin(control);
    sigset_t mask;
    REQUIRE(pthread_sigmask(SIG_BLOCK, nullptr, &mask) == 0 && sigismember(&mask, SIGUSR1) == 1);
  });
  require_preemption();
}

// No library can see this, so the preemption signal never lands. The gate must not wait for it.
void by_system_call() {
  weft::set_time_slice(100us);
  in_parallel(8, [](int) {
    const sigset_t all = every_signal();
    REQUIRE(syscall(SYS_rt_sigprocmask, SIG_BLOCK, &all, nullptr, NSIG / 8) == 0);
    for (int round = 0; round < 5; ++round) {
      for (long turn = 0; turn < 500'000; ++turn) escape(&turn);
      REQUIRE(usleep(10) == 0);
    }
  });
}

// SIGTERM would end the process if any thread had it unblocked.
void wait_for_signal() {
  managed_block_all();
  require_preemption();
  weft::go([] {
    weft::sleep_for(2ms);
    REQUIRE(kill(getpid(), SIGTERM) == 0);
    REQUIRE(kill(getpid(), SIGHUP) == 0);
  });
  weft::run([] {
    const sigset_t all = every_signal();
    int first = 0;
    int second = 0;
    REQUIRE(sigwait(&all, &first) == 0 && sigwait(&all, &second) == 0);
    REQUIRE((first == SIGTERM && second == SIGHUP) || (first == SIGHUP && second == SIGTERM));
  });
}

}  // namespace

int main(int, char** arguments) {
  return run_scenario(arguments, {{"before-start", before_start},
                                  {"managed", inside_goroutines<managed_block_all>},
                                  {"foreign", inside_goroutines<foreign_block_all>},
                                  {"system-call", by_system_call},
                                  {"sigwait", wait_for_signal}});
}
