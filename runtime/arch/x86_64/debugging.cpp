#include "arch/x86_64/debugging.hpp"

#include "arch/arch.hpp"

namespace weft::detail {

void undo_call(ucontext_t& context) {
  greg_t* registers = context.uc_mcontext.gregs;
  registers[REG_RIP] = *reinterpret_cast<const greg_t*>(registers[REG_RSP]) - 1;
  registers[REG_RSP] += sizeof(greg_t);
}

std::array<named_number, 8> layout_of_context() {
  // Read from a context in which each word holds its own offset, a frame is a list of offsets.
  std::array<std::uintptr_t, 32> words{};
  for (std::size_t index = 0; index < words.size(); ++index) words[index] = index * sizeof words[0];
  const cpu_frame frame = frame_of_context(words.data());
  return {{{"context.size", frame.stack_pointer() - reinterpret_cast<std::uintptr_t>(words.data())},
           {"saved.rip", frame.address},
           {"saved.rbx", frame.registers[3]},
           {"saved.rbp", frame.registers[6]},
           {"saved.r12", frame.registers[12]},
           {"saved.r13", frame.registers[13]},
           {"saved.r14", frame.registers[14]},
           {"saved.r15", frame.registers[15]}}};
}

std::uintptr_t distance_to_thread_state() {
  return reinterpret_cast<std::uintptr_t>(thread_state_address()) -
         reinterpret_cast<std::uintptr_t>(__builtin_thread_pointer());
}

}  // namespace weft::detail
