// The part of the seam to the CPU that weft-maps needs.
#pragma once

#include <llvm/MC/MCInst.h>
#include <llvm/MC/MCInstrInfo.h>
#include <llvm/MC/MCRegisterInfo.h>

#include <cstdint>
#include <optional>
#include <string>

namespace weft::inspect::target {

struct identity {
  const char* name;
  const char* triple;
  unsigned elf_machine;
  /// The dynamic relocation that adds the load address.
  unsigned relative_relocation;
};
extern const identity cpu;

/// Makes LLVM's disassembler for it available.
void register_with_llvm();

std::string general_register_name(unsigned dwarf_number);
std::string vector_register_name(unsigned number);

/// What an instruction does to the flow of control and to the stack.
struct effects {
  bool falls_through = true;
  bool calls = false;
  /// The most that it lowers the stack pointer by; empty if that is not a constant.
  std::optional<std::int64_t> stack_growth = 0;
  /// How far below the stack pointer its address is.
  std::int64_t reach = 0;
  bool accesses_memory = false;
  bool compares_with_guard = false;
};

effects effects_of(const llvm::MCInst& decoded, const llvm::MCInstrInfo& opcodes,
                   const llvm::MCRegisterInfo& registers);

}  // namespace weft::inspect::target
