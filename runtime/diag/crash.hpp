// The signals that end a process with a core file, and so with a goroutine dump.
#pragma once

#include <csignal>

namespace weft::detail {

constexpr bool is_crash_signal(int number) {
  return number == SIGSEGV || number == SIGBUS || number == SIGILL || number == SIGFPE ||
         number == SIGABRT;
}

// These two are for a signal handler.

/// Says the last words, and leaves the signal to take its default action when the handler returns.
void die_of_signal(siginfo_t& information, ucontext_t& context);

/// Calls the program's handler for a crash signal, which may repair the fault or jump out.
void let_program_handle_crash(const struct sigaction& action, siginfo_t& information,
                              ucontext_t& context);

/// Call before ending the process: says the last words if this is the program's crash handler.
void report_if_handling_crash();

}  // namespace weft::detail
