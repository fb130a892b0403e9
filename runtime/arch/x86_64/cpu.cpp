#include <cpuid.h>

#include <cstddef>

#include "arch/arch.hpp"
#include "arch/x86_64/offsets.h"
#include "diag/fatal.hpp"
#include "stack/segment.hpp"
#include "stack/thread_state.hpp"

namespace weft::detail {

static_assert(offsetof(thread_state, travelling.stack) == THREAD_SEGMENT);
static_assert(offsetof(thread_state, mode) == THREAD_MODE);
static_assert(offsetof(thread_state, tied) == THREAD_MODE + 1, "the gate sets both at once");
static_assert(offsetof(thread_state, system_stack_begin) == THREAD_SYSTEM_BEGIN);
static_assert(offsetof(thread_state, system_stack_end) == THREAD_SYSTEM_END);
static_assert(offsetof(thread_state, system_top) == THREAD_SYSTEM_TOP);
static_assert(offsetof(thread_state, checkpoint_segment) == THREAD_CHECKPOINT_SEGMENT);
static_assert(offsetof(thread_state, frozen) == THREAD_FROZEN);
static_assert(offsetof(thread_state, alarm_set) == THREAD_ALARM_SET);
static_assert(offsetof(segment, previous) == SEGMENT_PREVIOUS);
static_assert(offsetof(segment, next) == SEGMENT_NEXT);
static_assert(offsetof(segment, limit) == SEGMENT_LIMIT);
static_assert(offsetof(segment, outer_system_top) == SEGMENT_OUTER_SYSTEM_TOP);
static_assert(static_cast<int>(thread_mode::managed) == MODE_MANAGED);
static_assert(static_cast<int>(thread_mode::foreign) == MODE_FOREIGN);
static_assert(sizeof(growth_frame) == WEFT_ABI_GROWTH_ARGUMENTS);

extern "C" {
/// The size of an XSAVE area for every enabled feature, in whole cache lines.
std::size_t weft_extended_state_size = 0;

void weft_asynchronous_checkpoint();
}

void probe_cpu() {
  constexpr unsigned extended_state_leaf = 0xd;
  unsigned a = 0;
  unsigned b = 0;
  unsigned c = 0;
  unsigned d = 0;
  __cpuid(1, a, b, c, d);
  if ((c & bit_OSXSAVE) == 0) fatal("this CPU has no XSAVE instruction, which preemption needs");
  __cpuid_count(extended_state_leaf, 0, a, b, c, d);
  weft_extended_state_size = (b + 63) & ~63U;
  probe_frames();
}

std::size_t saved_registers_size() { return weft_extended_state_size + 256; }

std::uintptr_t program_counter_of(const ucontext_t& context) {
  return context.uc_mcontext.gregs[REG_RIP];
}

std::uintptr_t stack_pointer_of(const ucontext_t& context) {
  return context.uc_mcontext.gregs[REG_RSP];
}

void divert_to_checkpoint(ucontext_t& context, segment& stack) {
  // What iretq pops. It restores the last three registers at once without touching the
  // goroutine's stack, whose red zone may be in use.
  struct alignas(16) interrupt_frame {
    greg_t rip, cs, flags, rsp, ss;
  };
  greg_t* registers = context.uc_mcontext.gregs;
  std::uint16_t code_segment = 0;
  std::uint16_t stack_segment = 0;
  asm("mov %%cs, %0\n\tmov %%ss, %1" : "=r"(code_segment), "=r"(stack_segment));

  auto* frame = reinterpret_cast<interrupt_frame*>(stack.top()) - 1;
  *frame = {registers[REG_RIP], code_segment, registers[REG_EFL], registers[REG_RSP],
            stack_segment};
  registers[REG_RSP] = reinterpret_cast<greg_t>(frame);
  registers[REG_RIP] = reinterpret_cast<greg_t>(&weft_asynchronous_checkpoint);
}

}  // namespace weft::detail
