#pragma once

#include <csignal>
#include <cstdint>
#include <optional>

namespace weft::detail {

/// Installs the SIGURG handler, and moves the program's handlers to the signal stack. The monitor
/// repeats it now and then, for handlers that were installed behind the runtime's back.
void take_over_signals();

/// As `signal`, with the action's flags.
sighandler_t set_handler(int number, sighandler_t handler, int flags);

/// Calls the action's handler as the kernel would.
void call_handler(const struct sigaction& action, siginfo_t& information, ucontext_t& context);

/// Takes the runtime's own handler away too. Safe in a signal handler.
void restore_default_action(int number);

/// Whether the program has a handler, other than this one, for a signal that may come at any time.
bool has_asynchronous_handler(sighandler_t except);

/// Whether SIGQUIT has come, since the last call, to a process that was started ignoring it.
bool take_ignored_quit();

/// Keeps the program's handlers from running on this thread, and so from leaving by siglongjmp,
/// while its goroutine is stopped in the scheduler.
class postponed_signals {
 public:
  explicit postponed_signals(bool wanted);
  ~postponed_signals();
  postponed_signals(const postponed_signals&) = delete;
  postponed_signals& operator=(const postponed_signals&) = delete;

 private:
  std::optional<std::uint64_t> mask_;
};

}  // namespace weft::detail
