// Calls and stubs on x86-64. A stub has its target in r11 and the size of the stack arguments in
// r10, the two registers that the usual conventions neither pass arguments in nor preserve.

#include <llvm/CodeGen/MachineInstrBuilder.h>
#include <llvm/CodeGen/TargetInstrInfo.h>
#include <llvm/CodeGen/TargetSubtargetInfo.h>
#include <llvm/Support/FormatVariadic.h>

#include "target/target.hpp"
#include "target/x86_64/names.hpp"
#include "weft/abi/contract.hpp"

namespace weft::plugin::target {
namespace {

std::string jump_to_runtime(std::string_view name) {
  return llvm::formatv("jmp *" WEFT_ABI_PREFIX "{0}@GOTPCREL(%rip)\n", name);
}

}  // namespace

bool is_routable_call(const llvm::MachineInstr& instruction) {
  if (!instruction.isCall() || instruction.isInlineAsm()) return false;
  // This leaves out the sequences for thread-local addresses, which the IR passes have put where
  // the stack is large.
  const llvm::StringRef name =
      instruction.getMF()->getSubtarget().getInstrInfo()->getName(instruction.getOpcode());
  return name.starts_with("CALL64") || name.starts_with("TCRETURN");
}

bool uses_stub_registers(const llvm::MachineInstr& call) {
  const x86_names& x86 = names_for(*call.getMF());
  const llvm::TargetRegisterInfo* registers = call.getMF()->getSubtarget().getRegisterInfo();
  return call.readsRegister(x86.r10, registers) || call.readsRegister(x86.r11, registers);
}

void redirect_call(llvm::MachineInstr& call, const char* stub) {
  llvm::MachineFunction& function = *call.getMF();
  llvm::MachineBasicBlock& block = *call.getParent();
  const x86_names& x86 = names_for(function);
  const llvm::TargetInstrInfo& info = *function.getSubtarget().getInstrInfo();
  const auto build = [&](unsigned opcode) {
    return llvm::BuildMI(block, call, llvm::MIMetadata(call), info.get(opcode));
  };

  // A tail call has one more operand after its target: the stack adjustment.
  const unsigned target_operands = call.getDesc().getNumOperands() - (call.isReturn() ? 1 : 0);
  const bool through_memory = target_operands == address_operands;
  const bool indirect =
      through_memory || !(call.getOperand(0).isGlobal() || call.getOperand(0).isSymbol() ||
                          call.getOperand(0).isMCSymbol());
  if (through_memory) {
    build(x86.load)
        .addDef(x86.r11)
        .add(llvm::ArrayRef(call.operands_begin(), address_operands))
        .cloneMemRefs(call);
  } else if (indirect) {
    build(llvm::TargetOpcode::COPY).addDef(x86.r11).add(call.getOperand(0));
  }

  auto routed = build(call.isReturn() ? x86.tail_call_direct : x86.call_direct);
  routed.addExternalSymbol(stub).setMIFlags(call.getFlags());
  for (const llvm::MachineOperand& operand : llvm::drop_begin(call.operands(), target_operands)) {
    const bool described = operand.isReg() && operand.isUse() &&
                           llvm::is_contained(call.getDesc().implicit_uses(), operand.getReg());
    if (!described) routed.add(operand);
  }
  if (indirect) routed.addReg(x86.r11, llvm::RegState::ImplicitKill);
  // preserve_most and its kin promise r10, which the stub does not.
  if (!call.isReturn())
    routed.addReg(x86.r10, llvm::RegState::ImplicitDefine | llvm::RegState::Dead);

  routed->cloneInstrSymbols(function, call);
  if (call.shouldUpdateAdditionalCallInfo()) function.moveAdditionalCallInfo(&call, routed);
  call.eraseFromParent();
}

// A jump through the stub adds a sixth to the cost of a virtual call, and this adds nothing that
// can be measured. Any earlier, the back end would turn the conditional move into a jump.
void add_short_cut(llvm::MachineInstr& call) {
  constexpr std::int64_t equal = 4;
  const x86_names& x86 = names_for(*call.getMF());
  const llvm::TargetInstrInfo& info = *call.getMF()->getSubtarget().getInstrInfo();
  const auto build = [&](unsigned opcode) {
    return llvm::BuildMI(*call.getParent(), call, llvm::MIMetadata(call), info.get(opcode));
  };
  add_address(build(x86.load_address).addDef(x86.r10), x86.rip,
              llvm::MachineOperand::CreateES(call.getOperand(0).getSymbolName()));
  add_address(build(x86.compare_word_with_constant), x86.r11, llvm::MachineOperand::CreateImm(0))
      .addImm(WEFT_ABI_MANAGED_MARKER);
  build(x86.move_if).addDef(x86.r10).addReg(x86.r10).addReg(x86.r11).addImm(equal);
  call.setDesc(info.get(x86.call_through_register));
  call.getOperand(0).ChangeToRegister(x86.r10, /*isDef=*/false);
}

std::string stub_body(const stub& stub) {
  const std::string entry = "\"" + stub.target + "\"@GOTPCREL(%rip)";
  const std::string load = stub.target.empty() ? "" : "movq " + entry + ",%r11\n";
  // The linker turns this into a direct jump when it knows the target.
  std::string jump = "jmp *" + (stub.target.empty() ? "%r11" : entry) + "\n";
  const std::string size = llvm::formatv("movl ${0},%r10d\n", stub.argument_bytes);

  switch (stub.way) {
    case route::direct:
    case route::jump:
      return jump;
    case route::gate:
      // A short cut comes here through a register.
      return (stub.target.empty() ? "endbr64\n" : load) +
             llvm::formatv("cmpl ${0},(%r11)\njne 1f\n", WEFT_ABI_MANAGED_MARKER).str() + jump +
             "1:\n" +
             (stub.argument_bytes == 0 ? jump_to_runtime(abi::symbol::gate)
                                       : size + jump_to_runtime(abi::symbol::gate_sized));
    case route::harmless:
      return llvm::formatv("leaq -{0}(%rsp),%r11\ncmpq %fs:{1},%r11\njbe 1f\n",
                           WEFT_ABI_HARMLESS_ROOM, WEFT_ABI_GUARD_OFFSET)
                 .str() +
             jump + "1:\n" + load + jump_to_runtime(abi::symbol::light_gate);
    case route::light_gate:
      return load + jump_to_runtime(abi::symbol::light_gate);
    case route::runtime_gate:
      return load + jump_to_runtime(abi::symbol::runtime_gate);
    case route::from_unchecked:
      return load + size + jump_to_runtime(abi::symbol::call_from_unchecked);
  }
  llvm_unreachable("every route has a stub");
}

}  // namespace weft::plugin::target
