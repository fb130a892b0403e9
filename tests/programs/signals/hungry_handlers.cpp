// A handler that needs half a mebibyte of stack and did not ask for SA_ONSTACK corrupts nothing,
// whoever installed it and whenever.
//
// RUN: %with-foreign-signals -o %t
// RUN: %run %t managed-before
// RUN: %run %t managed-after
// RUN: %run %t foreign-before
// RUN: %run %t foreign-after
// RUN: %run %t foreign-signal-after
//
// In a static program the dynamic linker cannot interpose sigaction.
// RUN: %once %foreign -c %S/Inputs/foreign_signals.cpp -o %t.o
// RUN: %managed -static %s %t.o -o %t.static
// RUN: %run %t.static foreign-after
// RUN: %run %t.static foreign-signal-after

#include <dirent.h>

#include <string>

#include "Inputs/foreign_signals.hpp"
#include "harness.hpp"

namespace {

void managed_handler(int number) {
  at_depth(500, [number] {
    REQUIRE(use_huge_frame(number) == number);
    foreign_handler(number);
  });
}

void managed_signal(int number, void (*handler)(int)) {
  REQUIRE(std::signal(number, handler) != SIG_ERR);
}

// A breakpoint raises its signal in managed code, with the stack pointer in a small segment.
void trap_at_every_depth() {
  int expected = load(&foreign_handled);
  at_every_depth([&] {
    __builtin_debugtrap();
    REQUIRE(load(&foreign_handled) == ++expected);
  });
}

void signal_every_thread() {
  DIR* threads = opendir("/proc/self/task");
  REQUIRE(threads != nullptr);
  while (const dirent* entry = readdir(threads)) {
    if (entry->d_name[0] != '.') tgkill(getpid(), std::stoi(entry->d_name), SIGUSR1);
  }
  closedir(threads);
}

// These signals land anywhere: in gates, in the scheduler and in the preemption handler too.
void storm() {
  counter stopped{};
  weft::wait_group group;
  for (int index = 0; index < 6; ++index) {
    group.go([&, index] {
      while (load(&stopped) == 0) {
        at_every_depth([index] {
          if (index % 3 == 0) weft::yield();
          if (index % 3 == 1) REQUIRE(getpid() > 0);
        });
      }
    });
  }
  for (const int goal = load(&foreign_handled) + 300; load(&foreign_handled) < goal;) {
    signal_every_thread();
    usleep(100);
  }
  increment(&stopped);
  group.wait();
}

enum class when { before_start, after_start };

template <when moment, void (*install)(int, void (*)(int)), void (*handler)(int)>
void survive() {
  const auto install_both = [] {
    install(SIGTRAP, handler);
    install(SIGUSR1, handler);
  };
  if (moment == when::before_start) install_both();
  weft::set_time_slice(200us);
  const neighbours witnesses;
  if (moment == when::after_start) weft::run(install_both);
  weft::run(trap_at_every_depth);
  storm();
  require_preemption();
}

}  // namespace

int main(int, char** arguments) {
  using enum when;
  return run_scenario(
      arguments, {{"managed-before", survive<before_start, managed_signal, managed_handler>},
                  {"managed-after", survive<after_start, managed_signal, managed_handler>},
                  {"foreign-before", survive<before_start, foreign_sigaction, foreign_handler>},
                  {"foreign-after", survive<after_start, foreign_sigaction, foreign_handler>},
                  {"foreign-signal-after", survive<after_start, foreign_signal, managed_handler>}});
}
