// The report reads memory that the program may have wrecked, and calls a symboliser that may wait
// for the loader's lock. It must never cost the core file. So it is made in parts, and a part that
// faults or takes too long is abandoned.

#include "diag/last_words.hpp"

#include <unistd.h>
#include <unwind.h>

#pragma GCC visibility push(hidden)
#include <boost/context/detail/fcontext.hpp>
#pragma GCC visibility pop

#include <csetjmp>
#include <optional>

#include "diag/census.hpp"
#include "diag/standstill.hpp"
#include "diag/text.hpp"
#include "os/clock.hpp"
#include "os/hooks/sanitizers.hpp"
#include "os/signal_mask.hpp"
#include "sched/hooks/lifetime.hpp"
#include "sched/hooks/trace.hpp"
#include "sched/locals.hpp"
#include "sched/machine.hpp"
#include "world/hooks/symbols.hpp"

namespace weft::detail {
namespace {

constexpr nanoseconds longest_part = 20 * second;
constexpr int watchdog_signal = SIGBUS;
constexpr std::uint64_t faults = signal_bit(SIGSEGV) | signal_bit(SIGBUS) | signal_bit(SIGILL) |
                                 signal_bit(SIGFPE) | signal_bit(SIGABRT);

/// The thread that makes the report, and whether it has finished.
constinit std::atomic<int> reporter{0};
constinit std::atomic<bool> finished{false};
/// Null between parts.
constinit sigjmp_buf* end_of_part = nullptr;

/// Raises a fault in the calling thread unless it is destroyed in time.
class watchdog {
 public:
  watchdog() {
    sigevent event{};
    event.sigev_notify = SIGEV_THREAD_ID;
    event.sigev_signo = watchdog_signal;
    event._sigev_un._tid = gettid();
    const itimerspec once{{}, to_timespec(longest_part)};
    system_call(SYS_timer_create, CLOCK_MONOTONIC, &event, &timer_);
    system_call(SYS_timer_settime, timer_, 0, &once, nullptr);
  }
  ~watchdog() { system_call(SYS_timer_delete, timer_); }
  watchdog(const watchdog&) = delete;
  watchdog& operator=(const watchdog&) = delete;

 private:
  int timer_ = -1;
};

template <typename Part>
[[gnu::noinline]] void attempt(Part part) {
  const watchdog limit;
  sigjmp_buf landing;
  if (sigsetjmp(landing, /*savemask=*/1) == 0) {
    end_of_part = &landing;
    part();
  }
  end_of_part = nullptr;
}

/// A machine's stacks are large. A plain thread may be on a signal stack of a few kilobytes.
template <typename Work>
void on_large_stack(Work work) {
  namespace context = boost::context::detail;
  constexpr std::size_t size = std::size_t{4} << 20U;
  auto* stack =
      static_cast<char*>(this_thread().own_machine == nullptr ? map_memory(size) : nullptr);
  if (stack == nullptr) {
    work();
    return;
  }
  const auto entry = [](context::transfer_t from) {
    // Otherwise a second fault would write over the frame of the first.
    const stack_t none{nullptr, SS_DISABLE, 0};
    system_call(SYS_sigaltstack, &none, nullptr);
    (*static_cast<Work*>(from.data))();
    context::jump_fcontext(from.fctx, nullptr);
  };
  context::jump_fcontext(context::make_fcontext(stack + size, size, entry), &work);
}

void find_own_frames(call_stack& stack, const cause_of_death& cause) {
  if (cause.context == nullptr) {
    attempt([&] { add_own_frames(stack); });
    return;
  }
  // The unwinder reads the signal's own frame, which must end up as it was for the core file.
  const mcontext_t registers = cause.context->uc_mcontext;
  attempt([&] {
    if (cause.is_wild_call) {
      stack.add(program_counter_of(*cause.context));
      undo_call(*cause.context);
    }
    add_own_frames(stack, program_counter_of(*cause.context));
  });
  cause.context->uc_mcontext = registers;
}

void print_culprit(text& output, const call_stack& stack) {
  const goroutine* self = this_thread().running;
  if (self != nullptr) {
    output.append("goroutine ");
    print_identity(output, self->id, name_of(*self));
    output.append(" was here:\n");
  } else {
    output.print("thread %d, outside any goroutine, was here:\n", gettid());
  }
  print_frames(output, stack);
  if (self != nullptr) print_spawn_site(output, self->spawn_site);
}

void print_others(text& output, const standstill& still, const cause_of_death& cause) {
  const thread_state& thread = this_thread();
  position own;
  const bool includes_own = !cause.is_own_fault && cause.context != nullptr;
  if (includes_own) {
    own.describe(thread);
    own.frame = frame_of_signal(*cause.context);
  }
  census goroutines;
  attempt([&] { goroutines.take(still, includes_own ? &own : nullptr); });
  const bool other = cause.is_own_fault && thread.running != nullptr;
  output.print("\n%zu %sgoroutine%s\n", goroutines.size(), other ? "other " : "",
               goroutines.size() == 1 ? "" : "s");
  attempt([&] { goroutines.print(output); });
}

void report(const cause_of_death& cause) {
  std::optional<standstill> still;
  if (has_started() && !is_forked_child()) still.emplace(standstill::occasion::death);
  attempt([&] { warn("%s", cause.message); });
  call_stack stack;
  if (cause.is_own_fault) find_own_frames(stack, cause);
  on_large_stack([&] {
    text output(STDERR_FILENO, text::writer::direct);
    if (cause.is_own_fault) attempt([&] { print_culprit(output, stack); });
    attempt([&] { output.flush(); });
    if (still) print_others(output, *still, cause);
    if (cause.print_more != nullptr) attempt([&] { cause.print_more(output); });
    attempt(trace::finish);
  });
}

/// A second thread that fails must not end the process half-way through the report.
void wait_for_reporter(const cause_of_death& cause) {
  while (!finished && !is_forked_child()) {
    if (cause.context != nullptr) stand_still_if_asked(*cause.context);
    sleep_thread_until(steady_now() + 100 * microsecond);
  }
  outwait_standstill();
}

void* report_once(void* data, unsigned /*unused*/) {
  const auto& cause = *static_cast<const cause_of_death*>(data);
  if (int first = 0; !reporter.compare_exchange_strong(first, gettid())) {
    if (first != gettid()) wait_for_reporter(cause);
    warn("%s", cause.message);
    return nullptr;
  }
  const int error_number = errno;
  const std::uint64_t mask = signal_mask();
  set_signal_mask(~faults);
  sanitizers::ignore_accesses(true);
  report(cause);
  sanitizers::ignore_accesses(false);
  // A closed standard error must not change how the process ends.
  const std::uint64_t broken_pipe = signal_bit(SIGPIPE);
  const timespec at_once{};
  system_call(SYS_rt_sigtimedwait, &broken_pipe, nullptr, &at_once, kernel_mask_size);
  set_signal_mask(mask);
  errno = error_number;
  finished = true;
  return nullptr;
}

}  // namespace

void say_last_words(const cause_of_death& cause) {
  weft_call_on_system_stack(const_cast<cause_of_death*>(&cause), 0, report_once);
}

bool has_said_last_words() { return finished && reporter == gettid(); }

void skip_failed_part_of_report() {
  if (reporter != 0 && reporter == gettid() && end_of_part != nullptr) siglongjmp(*end_of_part, 1);
}

/// The personality routine of a goroutine's bottom frame. The search for a handler gets here with
/// the throwing frames still in place; when it fails, the C++ runtime calls std::terminate.
extern "C" _Unwind_Reason_Code weft_report_escape() {
  say_last_words({"an exception escaped a goroutine"});
  return _URC_CONTINUE_UNWIND;
}

}  // namespace weft::detail
