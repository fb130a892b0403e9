// LLVM does not install its x86 headers, so opcodes, registers and flags are found by name.
#pragma once

#include <llvm/CodeGen/MachineFunction.h>
#include <llvm/CodeGen/MachineInstrBuilder.h>

namespace weft::plugin::target {

struct x86_names {
  explicit x86_names(const llvm::MachineFunction& function);

  unsigned call_direct, tail_call_direct, call_through_register, compare_word_with_constant,
      move_if;
  unsigned load, load_address, compare_with_memory, push_immediate;
  unsigned jump_if, jump_through_memory, long_nop, end_branch;
  llvm::MCRegister rsp, rbx, rip, r10, r11, fs;
  /// The operand flag for a symbol's GOT entry.
  unsigned got_entry;
};

/// The names, which are the same for every function.
inline const x86_names& names_for(const llvm::MachineFunction& function) {
  static const x86_names names(function);
  return names;
}

/// The operands of an x86 address: base, scale, index, displacement, segment.
inline constexpr unsigned address_operands = 5;

inline const llvm::MachineInstrBuilder& add_address(const llvm::MachineInstrBuilder& instruction,
                                                    llvm::MCRegister base,
                                                    const llvm::MachineOperand& displacement,
                                                    llvm::MCRegister segment = {}) {
  return instruction.addReg(base).addImm(1).addReg({}).add(displacement).addReg(segment);
}

}  // namespace weft::plugin::target
