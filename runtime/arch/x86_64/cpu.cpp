#include <cpuid.h>

#include <cstddef>

#include "arch/arch.hpp"

namespace weft::detail {

static_assert(sizeof(growth_frame) == WEFT_ABI_GROWTH_ARGUMENTS);

extern "C" {
/// The size of an XSAVE area for every enabled feature, in whole cache lines.
std::size_t weft_extended_state_size = 0;

void weft_asynchronous_checkpoint();
}

const char* probe_cpu() {
  constexpr unsigned extended_state_leaf = 0xd;
  unsigned a = 0;
  unsigned b = 0;
  unsigned c = 0;
  unsigned d = 0;
  __cpuid(1, a, b, c, d);
  if ((c & bit_OSXSAVE) == 0) return "XSAVE instruction";
  __cpuid_count(extended_state_leaf, 0, a, b, c, d);
  weft_extended_state_size = (b + 63) & ~63U;
  probe_frames();
  return nullptr;
}

std::size_t saved_registers_size() { return weft_extended_state_size + 256; }

std::uintptr_t program_counter_of(const ucontext_t& context) {
  return context.uc_mcontext.gregs[REG_RIP];
}

std::uintptr_t stack_pointer_of(const ucontext_t& context) {
  return context.uc_mcontext.gregs[REG_RSP];
}

void divert_to_checkpoint(ucontext_t& context, std::uintptr_t stack_top) {
  // What iretq pops. It restores the last three registers at once without touching the
  // goroutine's stack, whose red zone may be in use.
  struct alignas(16) interrupt_frame {
    greg_t rip, cs, flags, rsp, ss;
  };
  greg_t* registers = context.uc_mcontext.gregs;
  std::uint16_t code_segment = 0;
  std::uint16_t stack_segment = 0;
  asm("mov %%cs, %0\n\tmov %%ss, %1" : "=r"(code_segment), "=r"(stack_segment));

  auto* frame = reinterpret_cast<interrupt_frame*>(stack_top) - 1;
  *frame = {registers[REG_RIP], code_segment, registers[REG_EFL], registers[REG_RSP],
            stack_segment};
  registers[REG_RSP] = reinterpret_cast<greg_t>(frame);
  registers[REG_RIP] = reinterpret_cast<greg_t>(&weft_asynchronous_checkpoint);
}

}  // namespace weft::detail
