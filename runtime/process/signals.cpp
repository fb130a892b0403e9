// The program's own signal handling, made safe for goroutines.
//
// The kernel would write a handler's frame, kilobytes of it, below the stack pointer of a segment
// with a few hundred bytes to spare. So every handler gets SA_ONSTACK. And SIGURG must keep the
// runtime's handler and stay unblocked on the runtime's threads. Foreign code installs handlers
// too, so the runtime stands in for libc's functions, and shows the program what it asked for.
//
// The runtime's handler also stands in front of the program's action for the signals of a crash,
// and for SIGQUIT while the program leaves that alone; see diag/crash.cpp.

#include "sched/hooks/signals.hpp"

#include <unistd.h>

#include <array>
#include <csignal>
#include <utility>

#include "diag/crash.hpp"
#include "diag/last_words.hpp"
#include "diag/standstill.hpp"
#include "os/signal_mask.hpp"
#include "preempt/signal_handler.hpp"
#include "sched/alarm.hpp"
#include "sched/machine.hpp"
#include "sched/monitor.hpp"
#include "sched/requests.hpp"

using signal_action = struct sigaction;

/// libc's own sigaction.
extern "C" int __sigaction(int number, const signal_action* action, signal_action* old) noexcept;

namespace weft::detail {
namespace {

/// What the runtime added to the program's action.
struct additions {
  bool on_stack = false;
  bool blocks_urgent = false;
};

constinit thread_lock lock;
/// The process whose signals have been taken over. A child of vfork shares this memory.
constinit std::atomic<int> owner_process{0};
constinit std::atomic<bool> any_handler{false};
constinit std::array<additions, _NSIG> added WEFT_GUARDED_BY(lock){};

/// Whether the program has set an action for SIGQUIT, as opposed to inheriting one.
constinit bool has_chosen_quit WEFT_GUARDED_BY(lock) = false;
constinit std::atomic<bool> ignored_quit{false};

/// The program's action for a signal whose handler is the runtime's. That cannot lock, so a change
/// writes the other copy.
class hidden_action {
 public:
  [[nodiscard]] signal_action get() const {
    return copies_[current_.load(std::memory_order_acquire)];
  }

  void set(const signal_action& action) {
    const unsigned other = 1 - current_.load(std::memory_order_relaxed);
    copies_[other] = action;
    current_.store(other, std::memory_order_release);
  }

 private:
  std::array<signal_action, 2> copies_{};
  std::atomic<unsigned> current_{0};
};
constinit std::array<hidden_action, __SIGRTMIN> hidden_actions;

/// A handler may call sigaction, so signals are blocked while the lock is held.
class __attribute__((scoped_lockable)) signal_safe_lock {
 public:
  __attribute__((acquire_capability(lock))) signal_safe_lock() {
    const std::uint64_t all = ~std::uint64_t{0};
    system_call(SYS_rt_sigprocmask, SIG_SETMASK, &all, &mask_, kernel_mask_size);
    lock.lock();
  }
  __attribute__((release_capability())) ~signal_safe_lock() {
    lock.unlock();
    set_signal_mask(mask_);
  }
  signal_safe_lock(const signal_safe_lock&) = delete;
  signal_safe_lock& operator=(const signal_safe_lock&) = delete;

 private:
  std::uint64_t mask_ = 0;
};

bool has_handler(const signal_action& action) {
  return action.sa_handler != SIG_DFL && action.sa_handler != SIG_IGN;
}

int set_action(int number, const signal_action* action, signal_action* old);

void on_urgent_signal(int number, siginfo_t* information, void* context) {
  auto& interrupted = *static_cast<ucontext_t*>(context);
  const bool alarm = answer_alarm(*information);
  // The kernel merges a signal into one that is pending, so the program's may stand for ours too.
  stand_still_if_asked(interrupted);
  preempt_if_safe(interrupted);
  if (alarm || is_preemption_signal(*information)) return;
  const signal_action action = hidden_actions[number].get();
  if (has_handler(action)) call_handler(action, *information, interrupted);
}

void on_deadly_signal(int number, siginfo_t* information, void* context) {
  auto& interrupted = *static_cast<ucontext_t*>(context);
  skip_failed_part_of_report();
  const signal_action action = hidden_actions[number].get();
  if (action.sa_handler == SIG_DFL) {
    die_of_signal(*information, interrupted);
  } else if (action.sa_handler == SIG_IGN) {
    ignored_quit = true;
    monitor::look_now();
  } else {
    const signal_action by_default{};
    if ((action.sa_flags & SA_RESETHAND) != 0) set_action(number, &by_default, nullptr);
    let_program_handle_crash(action, *information, interrupted);
  }
}

/// A shell starts a background job with SIGQUIT ignored, and its dump is wanted all the same.
bool is_reported(int number, const signal_action& action) WEFT_REQUIRES(lock) {
  if (number != SIGQUIT) return is_crash_signal(number) && action.sa_handler != SIG_IGN;
  return action.sa_handler == SIG_DFL || (action.sa_handler == SIG_IGN && !has_chosen_quit);
}

void put_runtime_in_front(int number, signal_action& action, const signal_action& programs) {
  hidden_actions[number].set(programs);
  if (!has_handler(programs)) {
    action.sa_flags = SA_ONSTACK | SA_RESTART;
    sigfillset(&action.sa_mask);
  }
  action.sa_sigaction = on_deadly_signal;
  action.sa_flags = (action.sa_flags | SA_SIGINFO) & static_cast<int>(~SA_RESETHAND);
}

/// A handler that was installed behind the runtime's back may call the one that it replaced, so
/// the runtime does not stand `in_front` of that.
int exchange_action(int number, const signal_action* action, signal_action* old, bool in_front)
    WEFT_REQUIRES(lock) {
  const bool may_be_hidden = number == SIGQUIT || is_crash_signal(number);
  const signal_action hidden = may_be_hidden ? hidden_actions[number].get() : signal_action{};
  signal_action installed{};
  additions adding;
  if (action != nullptr) installed = *action;
  if (action != nullptr && has_handler(installed)) {
    any_handler = true;
    adding.on_stack = (installed.sa_flags & SA_ONSTACK) == 0;
    installed.sa_flags |= SA_ONSTACK;
    // This spares the handler's system calls an EINTR. A handler that defers nothing is one that
    // may be left by a plain longjmp, which would keep SIGURG blocked.
    adding.blocks_urgent =
        (installed.sa_flags & SA_NODEFER) == 0 && sigismember(&installed.sa_mask, SIGURG) == 0;
    if (adding.blocks_urgent) sigaddset(&installed.sa_mask, SIGURG);
  }
  if (action != nullptr && in_front && is_reported(number, *action) &&
      action->sa_sigaction != on_deadly_signal) {
    put_runtime_in_front(number, installed, *action);
  }
  if (__sigaction(number, action != nullptr ? &installed : nullptr, old) != 0) return -1;
  if (old != nullptr && added[number].on_stack) old->sa_flags &= ~SA_ONSTACK;
  if (old != nullptr && added[number].blocks_urgent) sigdelset(&old->sa_mask, SIGURG);
  if (old != nullptr && old->sa_sigaction == on_deadly_signal) *old = hidden;
  if (action != nullptr) added[number] = adding;
  return 0;
}

/// In a child, the lock may have been copied while it was held, and the memory may be shared.
int set_action_in_child(int number, const signal_action* action, signal_action* old) {
  const int result = __sigaction(number, action, old);
  if (result == 0 && old != nullptr && old->sa_sigaction == on_deadly_signal) {
    *old = hidden_actions[number].get();
  }
  return result;
}

int set_action(int number, const signal_action* action, signal_action* old) {
  const int owner = owner_process;
  if (owner != 0 && owner != getpid()) return set_action_in_child(number, action, old);
  const signal_safe_lock guard;
  has_chosen_quit |= number == SIGQUIT && action != nullptr;
  if (owner_process == 0) return __sigaction(number, action, old);
  if (number != SIGURG) return exchange_action(number, action, old, /*in_front=*/true);
  const signal_action before = hidden_actions[SIGURG].get();
  if (action != nullptr) hidden_actions[SIGURG].set(*action);
  if (old != nullptr) *old = before;
  return 0;
}

/// The mask is the thread's, so a goroutine that has one of its own keeps the thread.
void pin_while_mask_differs(thread_state& thread) {
  const std::uint64_t mask = signal_mask();
  // A longjmp out of a handler leaves this blocked.
  if ((mask & signal_bit(SIGURG)) != 0) unblock_preemption_signal();
  const bool differs = (mask & ~signal_bit(SIGURG)) != machine_signal_mask();
  thread.pins += static_cast<int>(differs) -
                 static_cast<int>(std::exchange(thread.own_machine->mask_differs, differs));
}

/// Gives an error number.
int set_mask(int how, const sigset_t* mask, sigset_t* old) {
  if (mask == nullptr) {
    return static_cast<int>(-system_call(SYS_rt_sigprocmask, how, nullptr, old, kernel_mask_size));
  }
  thread_state& thread = this_thread();
  // glibc keeps the first two real-time signals for itself.
  std::uint64_t allowed = mask->__val[0] & ~(signal_bit(__SIGRTMIN) | signal_bit(__SIGRTMIN + 1));
  if (how != SIG_UNBLOCK && thread.own_machine != nullptr) allowed &= ~signal_bit(SIGURG);
  const long result = system_call(SYS_rt_sigprocmask, how, &allowed, old, kernel_mask_size);
  if (thread.running != nullptr && !thread.is_on_signal_stack(stack_pointer())) {
    pin_while_mask_differs(thread);
  }
  return static_cast<int>(-result);
}

int with_errno(int error) {
  if (error == 0) return 0;
  errno = error;
  return -1;
}

int set_signal_stack(const stack_t* stack, stack_t* old) {
  machine* own = this_thread().own_machine;
  if (own == nullptr)
    return with_errno(static_cast<int>(-system_call(SYS_sigaltstack, stack, old)));
  // A machine's signal stack must stay below its system stack. It is as large as that.
  const stack_t before = own->programs_signal_stack;
  if (stack != nullptr) own->programs_signal_stack = *stack;
  if (old != nullptr) *old = before;
  return 0;
}

}  // namespace

sighandler_t set_handler(int number, sighandler_t handler, int flags) {
  if (handler == SIG_ERR) {
    errno = EINVAL;
    return SIG_ERR;
  }
  signal_action action{};
  signal_action old{};
  action.sa_handler = handler;
  action.sa_flags = flags;
  return set_action(number, &action, &old) == 0 ? old.sa_handler : SIG_ERR;
}

void call_handler(const signal_action& action, siginfo_t& information, ucontext_t& context) {
  if ((action.sa_flags & SA_SIGINFO) != 0) {
    action.sa_sigaction(information.si_signo, &information, &context);
  } else {
    action.sa_handler(information.si_signo);
  }
}

void restore_default_action(int number) {
  const signal_action by_default{};
  __sigaction(number, &by_default, nullptr);
}

bool has_asynchronous_handler(sighandler_t except) {
  for (int number = 1; number < _NSIG; ++number) {
    const bool is_own_doing =
        is_crash_signal(number) || number == SIGTRAP || number == SIGSYS || number == SIGPIPE;
    signal_action action{};
    if (!is_own_doing && set_action(number, nullptr, &action) == 0 && has_handler(action) &&
        action.sa_handler != except) {
      return true;
    }
  }
  return false;
}

bool take_ignored_quit() {
  return ignored_quit.load(std::memory_order_relaxed) && ignored_quit.exchange(false);
}

void take_over_signals() {
  const signal_safe_lock guard;
  for (int number = 1; number < _NSIG; ++number) {
    signal_action existing{};
    if (__sigaction(number, nullptr, &existing) != 0) continue;
    if (number == SIGURG && existing.sa_sigaction != on_urgent_signal) {
      hidden_actions[SIGURG].set(existing);
      signal_action ours{};
      ours.sa_sigaction = on_urgent_signal;
      ours.sa_flags = SA_SIGINFO | SA_ONSTACK | SA_RESTART;
      sigfillset(&ours.sa_mask);
      __sigaction(SIGURG, &ours, nullptr);
    } else if (owner_process == 0
                   ? has_handler(existing) || is_reported(number, existing)
                   : has_handler(existing) && (existing.sa_flags & SA_ONSTACK) == 0) {
      exchange_action(number, &existing, nullptr, /*in_front=*/owner_process == 0);
    }
  }
  owner_process = getpid();
}

postponed_signals::postponed_signals(bool wanted) {
  if (!wanted || !any_handler.load(std::memory_order_relaxed)) return;
  // The kernel kills a thread that raises one of these while it is blocked.
  constexpr std::uint64_t faults = signal_bit(SIGSEGV) | signal_bit(SIGBUS) | signal_bit(SIGFPE) |
                                   signal_bit(SIGILL) | signal_bit(SIGTRAP) | signal_bit(SIGSYS);
  const std::uint64_t postponed = ~(faults | signal_bit(SIGURG) | signal_bit(__SIGRTMIN + 1));
  system_call(SYS_rt_sigprocmask, SIG_BLOCK, &postponed, &mask_.emplace(), kernel_mask_size);
}

postponed_signals::~postponed_signals() {
  if (mask_) set_signal_mask(*mask_ & ~signal_bit(SIGURG));
}

extern "C" WEFT_API void WEFT_ABI_SYMBOL(before_long_jump)(const char* /*function*/) {
  if (this_thread().is_on_signal_stack(stack_pointer())) unblock_preemption_signal();
}

}  // namespace weft::detail

// Managed code calls these by the prefixed name, and foreign code by libc's. The latter is weak, so
// that a program or a static libc that defines it still links.
// NOLINTBEGIN(bugprone-macro-parentheses, readability-inconsistent-declaration-parameter-name)

#define WEFT_QUOTED(name) #name
#define WEFT_SAME_AS(name) __attribute__((weak, alias(WEFT_ABI_PREFIX WEFT_QUOTED(name))))
#define WEFT_STANDS_IN(result, name, parameters)                          \
  extern "C" WEFT_API result name parameters noexcept WEFT_SAME_AS(name); \
  extern "C" WEFT_API result WEFT_ABI_SYMBOL(name)                        \
  parameters noexcept

WEFT_STANDS_IN(int, sigaction, (int number, const signal_action* action, signal_action* old)) {
  return weft::detail::set_action(number, action, old);
}

WEFT_STANDS_IN(sighandler_t, signal, (int number, sighandler_t handler)) {
  return weft::detail::set_handler(number, handler, SA_RESTART);
}

/// What `signal` means in strictly conforming C.
WEFT_STANDS_IN(sighandler_t, __sysv_signal, (int number, sighandler_t handler)) {
  return weft::detail::set_handler(number, handler, static_cast<int>(SA_RESETHAND | SA_NODEFER));
}

extern "C" WEFT_API sighandler_t sysv_signal(int, sighandler_t) noexcept
    WEFT_SAME_AS(__sysv_signal);
extern "C" WEFT_API sighandler_t bsd_signal(int, sighandler_t) noexcept WEFT_SAME_AS(signal);

WEFT_STANDS_IN(int, pthread_sigmask, (int how, const sigset_t* mask, sigset_t* old)) {
  return weft::detail::set_mask(how, mask, old);
}

WEFT_STANDS_IN(int, sigprocmask, (int how, const sigset_t* mask, sigset_t* old)) {
  return weft::detail::with_errno(weft::detail::set_mask(how, mask, old));
}

WEFT_STANDS_IN(int, sigaltstack, (const stack_t* stack, stack_t* old)) {
  return weft::detail::set_signal_stack(stack, old);
}

// NOLINTEND(bugprone-macro-parentheses, readability-inconsistent-declaration-parameter-name)
