#include "target/x86_64/names.hpp"

#include <llvm/CodeGen/TargetInstrInfo.h>
#include <llvm/CodeGen/TargetRegisterInfo.h>
#include <llvm/CodeGen/TargetSubtargetInfo.h>

namespace weft::plugin::target {
namespace {

unsigned find(llvm::StringRef name, unsigned count,
              llvm::function_ref<llvm::StringRef(unsigned)> name_of) {
  for (unsigned number = 0; number < count; ++number) {
    if (name_of(number) == name) return number;
  }
  llvm::reportFatalInternalError("weft: this LLVM has no x86 name " + name);
}

unsigned opcode(const llvm::MachineFunction& function, llvm::StringRef name) {
  const llvm::TargetInstrInfo& info = *function.getSubtarget().getInstrInfo();
  return find(name, info.getNumOpcodes(), [&](unsigned number) { return info.getName(number); });
}

llvm::MCRegister physical_register(const llvm::MachineFunction& function, llvm::StringRef name) {
  const llvm::TargetRegisterInfo& info = *function.getSubtarget().getRegisterInfo();
  return find(name, info.getNumRegs(), [&](unsigned number) { return info.getName(number); });
}

unsigned operand_flag(const llvm::MachineFunction& function, llvm::StringRef name) {
  const auto flags =
      function.getSubtarget().getInstrInfo()->getSerializableDirectMachineOperandTargetFlags();
  return flags[find(name, flags.size(), [&](unsigned index) { return flags[index].second; })].first;
}

}  // namespace

x86_names::x86_names(const llvm::MachineFunction& function)
    : call_direct(opcode(function, "CALL64pcrel32")),
      tail_call_direct(opcode(function, "TCRETURNdi64")),
      call_through_register(opcode(function, "CALL64r")),
      compare_word_with_constant(opcode(function, "CMP32mi")),
      move_if(opcode(function, "CMOV64rr")),
      load(opcode(function, "MOV64rm")),
      load_address(opcode(function, "LEA64r")),
      compare_with_memory(opcode(function, "CMP64rm")),
      push_immediate(opcode(function, "PUSH64i32")),
      jump_if(opcode(function, "JCC_1")),
      jump_through_memory(opcode(function, "JMP64m")),
      long_nop(opcode(function, "NOOPL")),
      end_branch(opcode(function, "ENDBR64")),
      rsp(physical_register(function, "RSP")),
      rbx(physical_register(function, "RBX")),
      rip(physical_register(function, "RIP")),
      r10(physical_register(function, "R10")),
      r11(physical_register(function, "R11")),
      fs(physical_register(function, "FS")),
      got_entry(operand_flag(function, "x86-gotpcrel")) {}

}  // namespace weft::plugin::target
