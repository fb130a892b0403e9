// This file is built without the plugin, so that the handlers are no part of what is tested.

#include "stepper.hpp"

#include <pthread.h>
#include <sys/syscall.h>
#include <ucontext.h>
#include <unistd.h>
#include <weft/abi/layout.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstdlib>
#include <mutex>
#include <random>
#include <utility>

extern "C" {
[[gnu::tls_model("initial-exec")]] extern __thread volatile char WEFT_ABI_SYMBOL(thread)[];
void WEFT_ABI_SYMBOL(checkpoint)();

// Stepping through a whole checkpoint at every instruction would take hours, so the trap flag is
// cleared on the way in, and the return address is pointed at this breakpoint.
void after_checkpoint();
}

// These pass for managed functions, so that calling them does not tie the goroutine to its thread.
asm(R"(
  .text
after_checkpoint:
  int3
  ud2
  .globl _Z14start_steppingv
_Z14start_steppingv:
  cmpq %fs:0, %rsp
  pushfq
  orq $0x100, (%rsp)
  popfq
  ret
  .globl _Z13stop_steppingv
_Z13stop_steppingv:
  cmpq %fs:0, %rsp
  pushfq
  andq $~0x100, (%rsp)
  popfq
  ret
)");

namespace {

constexpr greg_t trap_flag = 0x100;

attempt chosen;
std::minstd_rand generator;  // NOLINT(bugprone-random-generator-seed): seeded below.
step_counts counts;
std::mutex one_at_a_time;
thread_local greg_t signalled_at;
/// A switch leaves the trap flag on the thread. Should that retire, libc blocks SIGTRAP on the way
/// out, and the next step would end the process.
const pthread_key_t stepped_thread = [] {
  pthread_key_t key{};
  pthread_key_create(&key, [](void*) { stop_stepping(); });
  return key;
}();

/// The checkpoints in progress; a free entry has no slot.
struct skipped_checkpoint {
  greg_t* slot;
  greg_t return_address;
};
std::array<skipped_checkpoint, 16> skipped;

skipped_checkpoint& skipped_at(const greg_t* slot) {
  auto* const found = std::ranges::find(skipped, slot, &skipped_checkpoint::slot);
  if (found == skipped.end()) std::abort();
  return *found;
}

/// Whether the runtime's own signal has just diverted the goroutine: one instruction of the
/// checkpoint, a `cld`, has run above an interrupt frame that has the trap flag.
bool has_just_been_diverted(const greg_t* registers) {
  const auto* frame = reinterpret_cast<const greg_t*>(registers[REG_RSP]);
  return reinterpret_cast<const unsigned char*>(registers[REG_RIP])[-1] == 0xfc &&
         frame[1] == (registers[REG_CSGSFS] & 0xffff) && (frame[2] & trap_flag) != 0;
}

void poison_guard() {
  WEFT_ABI_SYMBOL(thread)[WEFT_ABI_THREAD_ATTENTION] = 1;
  asm volatile("movq $-1, %%fs:%c0" : : "i"(WEFT_ABI_GUARD_OFFSET));
}

void on_step(int, siginfo_t*, void* context) {
  greg_t* registers = static_cast<ucontext_t*>(context)->uc_mcontext.gregs;
  // Two threads are stepped at once while one hands its P to the other.
  const std::scoped_lock guard(one_at_a_time);
  ++counts.steps;
  pthread_setspecific(stepped_thread, &counts);
  auto* stack = reinterpret_cast<greg_t*>(registers[REG_RSP]);
  if (registers[REG_RIP] == reinterpret_cast<greg_t>(&after_checkpoint) + 1) {
    registers[REG_RIP] = std::exchange(skipped_at(stack - 1), {}).return_address;
    registers[REG_EFL] |= trap_flag;
    return;
  }
  if (has_just_been_diverted(registers)) {
    registers[REG_EFL] &= ~trap_flag;
    return;
  }
  if (chosen != attempt::random &&
      registers[REG_RIP] == reinterpret_cast<greg_t>(&WEFT_ABI_SYMBOL(checkpoint))) {
    skipped_at(nullptr) = {stack,
                           std::exchange(*stack, reinterpret_cast<greg_t>(&after_checkpoint))};
    registers[REG_EFL] &= ~trap_flag;
    return;
  }

  const unsigned dice = generator() % 512;
  const bool signals = chosen == attempt::signal || (chosen == attempt::random && dice >= 256);
  const bool poisons = chosen == attempt::poison || (chosen == attempt::random && dice == 0);
  if (signals || poisons) WEFT_ABI_SYMBOL(thread)[WEFT_ABI_THREAD_PREEMPTION_REQUESTED] = 1;
  if (poisons) poison_guard();
  if (signals) {
    // SIGURG is blocked here, so it arrives at the very instruction that is about to run.
    signalled_at = registers[REG_RIP];
    syscall(SYS_tgkill, getpid(), gettid(), SIGURG);
  }
}

// The runtime's own handler has run by now. If it diverted the goroutine, the trap flag is saved
// with the other registers, and comes back with them.
void after_preemption_attempt(int, siginfo_t*, void* context) {
  greg_t* registers = static_cast<ucontext_t*>(context)->uc_mcontext.gregs;
  if (registers[REG_RIP] == signalled_at) return;
  ++counts.diversions;
  registers[REG_EFL] &= ~trap_flag;
}

void handle(int number, void (*handler)(int, siginfo_t*, void*)) {
  struct sigaction action{};
  action.sa_sigaction = handler;
  action.sa_flags = SA_SIGINFO;
  sigaddset(&action.sa_mask, SIGURG);
  sigaction(number, &action, nullptr);
}

}  // namespace

void prepare_stepping(attempt kind, unsigned seed) {
  chosen = kind;
  generator.seed(seed);
  counts = {};
  handle(SIGTRAP, on_step);
  handle(SIGURG, after_preemption_attempt);
}

void swap_return_addresses() {
  for (skipped_checkpoint& each : skipped) {
    if (each.slot != nullptr) std::swap(*each.slot, each.return_address);
  }
}

step_counts counts_so_far() { return counts; }
