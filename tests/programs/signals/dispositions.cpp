// The program sees the handlers and alternate stacks that it set, and none of them stops
// preemption.
//
// RUN: %managed %s -o %t
// RUN: %run %t sigurg-before
// RUN: %run %t sigurg-after
// RUN: %run %t reset-all
// RUN: %run %t query
// RUN: %run %t one-shot
// RUN: %run %t nested
// RUN: %run %t interrupt
// RUN: %run %t own-stack

#include <pthread.h>
#include <sys/mman.h>

#include <cerrno>
#include <csignal>
#include <thread>

#include "harness.hpp"

namespace {

counter handled;

void count_signal(int) { increment(&handled); }

// Returns the action that it replaces.
struct sigaction install(int number, void (*handler)(int), int flags = 0) {
  struct sigaction action{};
  action.sa_handler = handler;
  action.sa_flags = flags;
  struct sigaction old{};
  REQUIRE(sigaction(number, &action, &old) == 0);
  return old;
}

// The handler gets the program's signals, and none of the runtime's.
void own_sigurg() {
  REQUIRE(install(SIGURG, count_signal).sa_handler == SIG_DFL);
  require_preemption();
  REQUIRE(load(&handled) == 0);
  REQUIRE(std::raise(SIGURG) == 0 && load(&handled) == 1);
  weft::run([] { REQUIRE(std::raise(SIGURG) == 0 && load(&handled) == 2); });
  REQUIRE(kill(getpid(), SIGURG) == 0);
  wait_until([] { return load(&handled) == 3; });
  require_preemption();
  REQUIRE(load(&handled) == 3);
}

// As a daemon does when it starts.
void reset_all() {
  for (auto* disposition : {SIG_IGN, SIG_DFL}) {
    for (int number = 1; number < NSIG; ++number) std::signal(number, disposition);
    require_preemption();
  }
}

// Libraries save an action, chain to it, and put it back.
void query() {
  static struct sigaction saved;
  install(SIGUSR1, count_signal, SA_RESTART);
  weft::run([] {
    saved = install(SIGUSR1, [](int number) { saved.sa_handler(number); });
    REQUIRE(saved.sa_handler == count_signal);
    REQUIRE((saved.sa_flags & (SA_RESTART | SA_ONSTACK | SA_SIGINFO)) == SA_RESTART);
    REQUIRE(std::raise(SIGUSR1) == 0 && load(&handled) == 1);
    REQUIRE(sigaction(SIGUSR1, &saved, nullptr) == 0);
    REQUIRE(std::raise(SIGUSR1) == 0 && load(&handled) == 2);
    REQUIRE(std::signal(SIGUSR1, SIG_IGN) == count_signal);
    REQUIRE(std::raise(SIGUSR1) == 0 && load(&handled) == 2);
    REQUIRE(sigaction(SIGKILL, &saved, nullptr) == -1 && errno == EINVAL);
    REQUIRE(sigaction(NSIG + 1000, &saved, nullptr) == -1 && errno == EINVAL);
  });
}

void one_shot() {
  install(SIGTRAP, count_signal, static_cast<int>(SA_RESETHAND));
  __builtin_debugtrap();
  REQUIRE(load(&handled) == 1);
  REQUIRE(install(SIGTRAP, SIG_IGN).sa_handler == SIG_DFL);
}

void nested() {
  const auto trap_again = [](int) {
    if (increment(&handled) % 5 != 0) at_depth(50, [] { __builtin_debugtrap(); });
  };
  install(SIGTRAP, trap_again, SA_NODEFER);
  at_every_depth([] { __builtin_debugtrap(); });
  REQUIRE(load(&handled) == 500);
  require_preemption();
}

// The program's own signal still interrupts a system call.
void interrupt() {
  install(SIGUSR1, count_signal);
  counter woken{};
  std::thread sender([&woken, sleeper = pthread_self()] {
    for (; load(&woken) == 0; usleep(2000)) pthread_kill(sleeper, SIGUSR1);
  });
  REQUIRE(pause() == -1 && errno == EINTR);
  increment(&woken);
  sender.join();
}

// As a crash reporter does for each thread that it meets.
void own_stack() {
  install(SIGTRAP, count_signal, SA_ONSTACK);
  require_preemption([](hog_control* control) {
    constexpr std::size_t size = 64 * 1024;
    void* memory = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    stack_t stack{memory, 0, size};
    REQUIRE(sigaltstack(&stack, nullptr) == 0);
    __builtin_debugtrap();
    spin(control);
    stack_t old{};
    stack.ss_flags = SS_DISABLE;
    REQUIRE(sigaltstack(&stack, &old) == 0 && old.ss_sp == memory);
    REQUIRE(munmap(memory, size) == 0);
    at_every_depth([] { __builtin_debugtrap(); });
  });
  REQUIRE(load(&handled) == 101 * (weft::max_procs() + 1));
  require_preemption();
}

template <void (*body)()>
void beside_neighbours() {
  const neighbours witnesses;
  weft::run(body);
}

void own_sigurg_after_start() {
  require_preemption();
  own_sigurg();
}

}  // namespace

int main(int, char** arguments) {
  return run_scenario(arguments, {{"sigurg-before", own_sigurg},
                                  {"sigurg-after", own_sigurg_after_start},
                                  {"reset-all", beside_neighbours<reset_all>},
                                  {"query", query},
                                  {"one-shot", beside_neighbours<one_shot>},
                                  {"nested", beside_neighbours<nested>},
                                  {"interrupt", beside_neighbours<interrupt>},
                                  {"own-stack", beside_neighbours<own_stack>}});
}
