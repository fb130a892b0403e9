#include "target/inspection.hpp"

#include <llvm/BinaryFormat/ELF.h>
#include <llvm/Support/TargetSelect.h>

#include <array>

#include "weft/abi/layout.h"
#include "weft/abi/pointer_format.hpp"

namespace weft::inspect::target {
namespace {

struct effect_reader {
  bool is_register(unsigned index, llvm::StringRef name) const {
    return index < decoded.size() && decoded.getOperand(index).isReg() &&
           decoded.getOperand(index).getReg() &&
           registers.getName(decoded.getOperand(index).getReg()) == name;
  }

  /// The displacement of an address whose part number `part` is this register. An address is a
  /// base, a scale, an index, a displacement and a segment.
  std::optional<std::int64_t> displacement_with(unsigned part, llvm::StringRef name) const {
    for (unsigned first = 0; first + 4 < decoded.size(); ++first) {
      const llvm::MCOperand* address = &decoded.getOperand(first);
      if (is_register(first + part, name) && address[1].isImm() && address[2].isReg() &&
          !address[2].getReg() && address[3].isImm()) {
        return address[3].getImm();
      }
    }
    return std::nullopt;
  }

  std::optional<std::int64_t> stack_growth() const {
    const llvm::StringRef name = opcodes.getName(decoded.getOpcode());
    if (name.starts_with("PUSH")) return abi::word_size;
    if (name.starts_with("POP64") || name == "POPF64") return -abi::word_size;
    if (name == "LEAVE64") return std::nullopt;
    if (opcodes.get(decoded.getOpcode()).getNumDefs() == 0 || !is_register(0, "RSP")) {
      return 0;
    }
    if (name.starts_with("SUB64ri")) return decoded.getOperand(2).getImm();
    if (name.starts_with("ADD64ri")) return -decoded.getOperand(2).getImm();
    if (name.starts_with("AND64ri")) return -decoded.getOperand(2).getImm() - abi::word_size;
    const auto added = name == "LEA64r" ? displacement_with(0, "RSP") : std::nullopt;
    return added ? std::optional(-*added) : std::nullopt;
  }

  effects read() const {
    effects result;
    const llvm::MCInstrDesc& description = opcodes.get(decoded.getOpcode());
    const llvm::StringRef name = opcodes.getName(decoded.getOpcode());
    result.falls_through = !description.isBarrier() && !description.isReturn() && name != "TRAP";
    result.calls = description.isCall();
    result.stack_growth = stack_growth();
    result.reach = -displacement_with(0, "RSP").value_or(0);
    // A fence is a locked instruction that changes nothing, on a word that may be anyone's.
    result.accesses_memory = (description.mayLoad() || description.mayStore()) && name != "OR32mi8";
    result.compares_with_guard =
        name == "CMP64rm" && displacement_with(4, "FS") == WEFT_ABI_GUARD_OFFSET;
    return result;
  }

  const llvm::MCInst& decoded;
  const llvm::MCInstrInfo& opcodes;
  const llvm::MCRegisterInfo& registers;
};

}  // namespace

const identity cpu{"x86-64", "x86_64-linux-gnu", llvm::ELF::EM_X86_64,
                   llvm::ELF::R_X86_64_RELATIVE};

void register_with_llvm() {
  LLVMInitializeX86TargetInfo();
  LLVMInitializeX86TargetMC();
  LLVMInitializeX86Disassembler();
}

std::string general_register_name(unsigned dwarf_number) {
  constexpr std::array first_names = {"rax", "rdx", "rcx", "rbx", "rsi", "rdi", "rbp", "rsp"};
  return dwarf_number < first_names.size() ? first_names[dwarf_number]
                                           : "r" + std::to_string(dwarf_number);
}

std::string vector_register_name(unsigned number) { return "xmm" + std::to_string(number); }

effects effects_of(const llvm::MCInst& decoded, const llvm::MCInstrInfo& opcodes,
                   const llvm::MCRegisterInfo& registers) {
  return effect_reader{decoded, opcodes, registers}.read();
}

}  // namespace weft::inspect::target
