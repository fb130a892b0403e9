// Handlers that do not return to the code that they interrupted.
//
// RUN: %managed %s -o %t
// RUN: %run %t time-out-call
// RUN: %run %t time-out-loop
// RUN: %run %t plain-longjmp
// RUN: %run --status 3 %t exit

#include <csetjmp>
#include <csignal>
#include <cstdlib>
#include <thread>

#include "harness.hpp"

namespace {

// The handler finds the buffer of the goroutine that it interrupts.
thread_local sigjmp_buf landing;

// The classic time-out. The signal comes after the goroutine has lost its P.
template <void (*endless)()>
void time_out() {
  std::signal(SIGALRM, [](int) { siglongjmp(landing, 1); });
  weft::set_time_slice(200us);
  const neighbours witnesses;
  require_preemption([](hog_control* control) {
    for (int round = 0; round < 5; ++round) {
      counter armed{};
      std::thread alarm([&armed, victim = gettid()] {
        while (load(&armed) == 0) usleep(100);
        usleep(3000);
        REQUIRE(tgkill(getpid(), victim, SIGALRM) == 0);
      });
      if (sigsetjmp(landing, 1) == 0) {
        increment(&armed);
        endless();
      }
      alarm.join();
      at_depth(200, [] { weft::yield(); });
    }
    spin(control);
  });
}

void endless_call() {
  for (;;) pause();
}

void endless_loop() {
  for (;;) escape(&landing);
}

// Only the signal that was being handled stays blocked, so that is all the program unblocks.
void plain_longjmp() {
  std::signal(SIGTRAP, [](int) { std::longjmp(landing, 1); });
  require_preemption([](hog_control* control) {
    if (setjmp(landing) == 0) __builtin_debugtrap();
    sigset_t trap;
    sigemptyset(&trap);
    sigaddset(&trap, SIGTRAP);
    REQUIRE(pthread_sigmask(SIG_UNBLOCK, &trap, nullptr) == 0);
    spin(control);
  });
}

// Not safe in general, but common, and right when the signal interrupts no library call.
void exit_in_handler() {
  static const neighbours joined_at_exit;
  std::signal(SIGTRAP, [](int) { std::exit(3); });
  weft::run([] { at_depth(20, [] { __builtin_debugtrap(); }); });
}

}  // namespace

int main(int, char** arguments) {
  return run_scenario(arguments, {{"time-out-call", time_out<endless_call>},
                                  {"time-out-loop", time_out<endless_loop>},
                                  {"plain-longjmp", plain_longjmp},
                                  {"exit", exit_in_handler}});
}
