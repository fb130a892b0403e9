// The program's own signal handling, made safe for goroutines.
//
// The kernel would write a handler's frame, kilobytes of it, below the stack pointer of a segment
// with a few hundred bytes to spare. So every handler gets SA_ONSTACK. And SIGURG must keep the
// runtime's handler and stay unblocked on the runtime's threads. Foreign code installs handlers
// too, so the runtime stands in for libc's functions, and shows the program what it asked for.

#include "process/signals.hpp"

#include <unistd.h>

#include <array>
#include <csignal>
#include <utility>

#include "os/signal_mask.hpp"
#include "preempt/alarm.hpp"
#include "preempt/requests.hpp"
#include "preempt/signal_handler.hpp"
#include "sched/machine.hpp"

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

/// The program's action for SIGURG. The handler cannot lock, so a change writes the other copy.
constinit std::array<signal_action, 2> urgent_actions{};
constinit std::atomic<unsigned> urgent_action{0};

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

void on_urgent_signal(int number, siginfo_t* information, void* context) {
  const bool alarm = answer_alarm(*information);
  // The kernel merges a signal into one that is pending, so the program's may stand for ours too.
  preempt_if_safe(*static_cast<ucontext_t*>(context));
  if (alarm || is_preemption_signal(*information)) return;
  const signal_action action = urgent_actions[urgent_action.load(std::memory_order_acquire)];
  if (!has_handler(action)) return;
  if ((action.sa_flags & SA_SIGINFO) != 0) {
    action.sa_sigaction(number, information, context);
  } else {
    action.sa_handler(number);
  }
}

void exchange_urgent_action(const signal_action* action, signal_action* old) WEFT_REQUIRES(lock) {
  const unsigned current = urgent_action.load(std::memory_order_relaxed);
  if (action != nullptr) {
    urgent_actions[1 - current] = *action;
    urgent_action.store(1 - current, std::memory_order_release);
  }
  if (old != nullptr) *old = urgent_actions[current];
}

int exchange_action(int number, const signal_action* action, signal_action* old)
    WEFT_REQUIRES(lock) {
  signal_action installed{};
  additions adding;
  if (action != nullptr) installed = *action;
  if (action != nullptr && has_handler(installed)) {
    adding.on_stack = (installed.sa_flags & SA_ONSTACK) == 0;
    installed.sa_flags |= SA_ONSTACK;
    // This spares the handler's system calls an EINTR. A handler that defers nothing is one that
    // may be left by a plain longjmp, which would keep SIGURG blocked.
    adding.blocks_urgent =
        (installed.sa_flags & SA_NODEFER) == 0 && sigismember(&installed.sa_mask, SIGURG) == 0;
    if (adding.blocks_urgent) sigaddset(&installed.sa_mask, SIGURG);
  }
  if (__sigaction(number, action != nullptr ? &installed : nullptr, old) != 0) return -1;
  if (old != nullptr && added[number].on_stack) old->sa_flags &= ~SA_ONSTACK;
  if (old != nullptr && added[number].blocks_urgent) sigdelset(&old->sa_mask, SIGURG);
  if (action != nullptr) added[number] = adding;
  if (has_handler(installed)) any_handler = true;
  return 0;
}

int set_action(int number, const signal_action* action, signal_action* old) {
  const int owner = owner_process;
  // In a child, the lock may have been copied while it was held.
  if (owner != 0 && owner != getpid()) return __sigaction(number, action, old);
  const signal_safe_lock guard;
  if (owner_process == 0) return __sigaction(number, action, old);
  if (number != SIGURG) return exchange_action(number, action, old);
  exchange_urgent_action(action, old);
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

void take_over_signals() {
  const signal_safe_lock guard;
  for (int number = 1; number < _NSIG; ++number) {
    signal_action existing{};
    if (__sigaction(number, nullptr, &existing) != 0) continue;
    if (number == SIGURG && existing.sa_sigaction != on_urgent_signal) {
      exchange_urgent_action(&existing, nullptr);
      signal_action ours{};
      ours.sa_sigaction = on_urgent_signal;
      ours.sa_flags = SA_SIGINFO | SA_ONSTACK | SA_RESTART;
      sigfillset(&ours.sa_mask);
      __sigaction(SIGURG, &ours, nullptr);
    } else if (has_handler(existing) &&
               (owner_process == 0 || (existing.sa_flags & SA_ONSTACK) == 0)) {
      exchange_action(number, &existing, nullptr);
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
