// Whether a fault is a crash is the program's to say: its handler may be a collector's write
// barrier. So that runs first, and the report is made once the process is seen to be ending. That
// is when the default action comes due, when abort is about to insist on it, or when the handler
// calls exit or _exit.

#include "diag/crash.hpp"

#include <unistd.h>

#include <array>
#include <cstdio>
#include <cstring>
#include <utility>

#include "diag/last_words.hpp"
#include "os/signal_mask.hpp"
#include "sched/hooks/signals.hpp"
#include "stack/thread_state.hpp"
#include "weft/attributes.hpp"
#include "weft/detail/support.hpp"

namespace weft::detail {
namespace {

/// The signal that the program is handling on this thread, unless it has jumped out.
struct handled_crash {
  siginfo_t* information = nullptr;
  ucontext_t* context = nullptr;
  std::uintptr_t address = 0;
};
constinit thread_local handled_crash handled;

void report(const siginfo_t& information, ucontext_t& context) {
  // abort follows the report of a failure that the runtime found by itself.
  if (has_said_last_words()) return;
  const int number = information.si_signo;
  const bool is_fault = number != SIGQUIT && information.si_code > 0;
  std::array<char, 32> address{};
  if (is_fault) {
    std::snprintf(address.data(), address.size(), " at address 0x%lx",
                  reinterpret_cast<std::uintptr_t>(information.si_addr));
  }
  std::array<char, 128> message{};
  std::snprintf(message.data(), message.size(), "SIG%s: %s%s", sigabbrev_np(number),
                sigdescr_np(number), address.data());
  say_last_words({.message = message.data(),
                  .is_own_fault = number != SIGQUIT,
                  .context = &context,
                  .is_wild_call = is_fault && number == SIGSEGV &&
                                  reinterpret_cast<std::uintptr_t>(information.si_addr) ==
                                      program_counter_of(context)});
}

}  // namespace

void die_of_signal(siginfo_t& information, ucontext_t& context) {
  report(information, context);
  // Sent again, and held back until the handler returns, it leaves the core file that it would
  // have left at first.
  const int number = information.si_signo;
  set_signal_mask(~std::uint64_t{0});
  restore_default_action(number);
  sigdelset(&context.uc_sigmask, number);
  system_call(SYS_rt_tgsigqueueinfo, getpid(), gettid(), number, &information);
}

void let_program_handle_crash(const struct sigaction& action, siginfo_t& information,
                              ucontext_t& context) {
  handled = {&information, &context, program_counter_of(context)};
  call_handler(action, information, context);
  handled = {};
  if (information.si_signo == SIGABRT && information.si_code == SI_TKILL) {
    report(information, context);
  }
}

void report_if_handling_crash() {
  // After a jump out, the next signal's frame takes the place of this one's.
  if (handled.context != nullptr && this_thread().is_on_signal_stack(stack_pointer()) &&
      program_counter_of(*handled.context) == handled.address) {
    report(*handled.information, *handled.context);
  }
}

}  // namespace weft::detail

// It has no stack check, so that foreign code needs no P to call it.
extern "C" WEFT_API WEFT_NOSPLIT [[gnu::weak]] void _exit(int status) {
  using namespace weft::detail;
  if (this_thread().is_on_signal_stack(stack_pointer())) report_if_handling_crash();
  for (;;) raw_system_call(SYS_exit_group, status, 0, 0, 0, 0, 0);
}

extern "C" WEFT_API [[gnu::weak, gnu::alias("_exit")]] void _Exit(int status) noexcept;
