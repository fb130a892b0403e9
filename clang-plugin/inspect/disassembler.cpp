#include "disassembler.hpp"

#include <llvm/MC/MCAsmInfo.h>
#include <llvm/MC/MCContext.h>
#include <llvm/MC/MCDisassembler/MCDisassembler.h>
#include <llvm/MC/MCInstPrinter.h>
#include <llvm/MC/MCInstrAnalysis.h>
#include <llvm/MC/MCInstrInfo.h>
#include <llvm/MC/MCRegisterInfo.h>
#include <llvm/MC/MCSubtargetInfo.h>
#include <llvm/MC/TargetRegistry.h>
#include <llvm/Support/FormatVariadic.h>
#include <llvm/Support/TargetSelect.h>

#include <algorithm>
#include <memory>
#include <optional>

#include "input_error.hpp"
#include "weft/abi/layout.h"
#include "weft/abi/pointer_format.hpp"

namespace weft::inspect {
namespace {

const llvm::Target& find_target(const llvm::Triple& triple) {
  LLVMInitializeX86TargetInfo();
  LLVMInitializeX86TargetMC();
  LLVMInitializeX86Disassembler();
  std::string problem;
  const llvm::Target* target = llvm::TargetRegistry::lookupTarget(triple, problem);
  if (target == nullptr) throw input_error(problem);
  return *target;
}

/// LLVM's parts for one CPU, each after those that it is made from.
struct decoder {
  decoder() {
    printer->setPrintBranchImmAsAddress(true);
    printer->setPrintImmHex(true);
  }

  std::string text_of(const llvm::MCInst& decoded, std::uint64_t next_address) const {
    std::string text;
    llvm::raw_string_ostream out(text);
    printer->printInst(&decoded, next_address, "", *subtarget, out);
    std::ranges::replace(text, '\t', ' ');
    return llvm::StringRef(text).trim().str();
  }

  std::optional<std::uint64_t> target_of(const llvm::MCInst& decoded, std::uint64_t address,
                                         std::uint64_t size) const {
    std::uint64_t branch = 0;
    if (analysis->evaluateBranch(decoded, address, size, branch)) return branch;
    return analysis->evaluateMemoryOperandAddress(decoded, subtarget.get(), address, size);
  }

  bool is_register(const llvm::MCInst& decoded, unsigned index, llvm::StringRef name) const {
    return index < decoded.size() && decoded.getOperand(index).isReg() &&
           decoded.getOperand(index).getReg() &&
           registers->getName(decoded.getOperand(index).getReg()) == name;
  }

  /// The displacement of an address whose part number `part` is this register. An address is a
  /// base, a scale, an index, a displacement and a segment.
  std::optional<std::int64_t> displacement_with(const llvm::MCInst& decoded, unsigned part,
                                                llvm::StringRef name) const {
    for (unsigned first = 0; first + 4 < decoded.size(); ++first) {
      const llvm::MCOperand* address = &decoded.getOperand(first);
      if (is_register(decoded, first + part, name) && address[1].isImm() && address[2].isReg() &&
          !address[2].getReg() && address[3].isImm()) {
        return address[3].getImm();
      }
    }
    return std::nullopt;
  }

  std::optional<std::int64_t> stack_growth_of(const llvm::MCInst& decoded) const {
    const llvm::StringRef name = opcodes->getName(decoded.getOpcode());
    if (name.starts_with("PUSH")) return abi::word_size;
    if (name.starts_with("POP64") || name == "POPF64") return -abi::word_size;
    if (name == "LEAVE64") return std::nullopt;
    if (opcodes->get(decoded.getOpcode()).getNumDefs() == 0 || !is_register(decoded, 0, "RSP")) {
      return 0;
    }
    if (name.starts_with("SUB64ri")) return decoded.getOperand(2).getImm();
    if (name.starts_with("ADD64ri")) return -decoded.getOperand(2).getImm();
    if (name.starts_with("AND64ri")) return -decoded.getOperand(2).getImm() - abi::word_size;
    const auto added = name == "LEA64r" ? displacement_with(decoded, 0, "RSP") : std::nullopt;
    return added ? std::optional(-*added) : std::nullopt;
  }

  void describe_effects(const llvm::MCInst& decoded, instruction& result) const {
    const llvm::MCInstrDesc& description = opcodes->get(decoded.getOpcode());
    const llvm::StringRef name = opcodes->getName(decoded.getOpcode());
    result.falls_through = !description.isBarrier() && !description.isReturn() && name != "TRAP";
    result.calls = description.isCall();
    result.stack_growth = stack_growth_of(decoded);
    result.reach = -displacement_with(decoded, 0, "RSP").value_or(0);
    // A fence is a locked instruction that changes nothing, on a word that may be anyone's.
    result.accesses_memory = (description.mayLoad() || description.mayStore()) && name != "OR32mi8";
    result.compares_with_guard =
        name == "CMP64rm" && displacement_with(decoded, 4, "FS") == WEFT_ABI_GUARD_OFFSET;
  }

  llvm::Triple triple{"x86_64-linux-gnu"};
  const llvm::Target& target = find_target(triple);
  llvm::MCTargetOptions options;
  std::unique_ptr<llvm::MCRegisterInfo> registers{target.createMCRegInfo(triple)};
  std::unique_ptr<llvm::MCAsmInfo> syntax{target.createMCAsmInfo(*registers, triple, options)};
  std::unique_ptr<llvm::MCSubtargetInfo> subtarget{target.createMCSubtargetInfo(triple, "", "")};
  std::unique_ptr<llvm::MCInstrInfo> opcodes{target.createMCInstrInfo()};
  llvm::MCContext context{triple, syntax.get(), registers.get(), subtarget.get()};
  std::unique_ptr<llvm::MCDisassembler> reader{target.createMCDisassembler(*subtarget, context)};
  std::unique_ptr<llvm::MCInstrAnalysis> analysis{target.createMCInstrAnalysis(opcodes.get())};
  std::unique_ptr<llvm::MCInstPrinter> printer{
      target.createMCInstPrinter(triple, 0, *syntax, *opcodes, *registers)};
};

/// The symbol at `place`, or else its section.
std::string describe(const elf_file& file, location place) {
  std::string name = file.name_at(place);
  if (const section* home = file.section_at(place); name.empty() && home != nullptr) {
    name = llvm::formatv("{0}+{1:x}", home->name, place.address - home->start.address);
  }
  return name;
}

std::string describe(const elf_file& file, const relocation& fixup, std::uint64_t bias) {
  if (!fixup.symbol.empty()) return readable_name(fixup.symbol);
  return fixup.target ? describe(file, *fixup.target + bias) : "";
}

std::string find_reference(const function& subject, location place, std::uint64_t size,
                           std::optional<std::uint64_t> target) {
  const elf_file& file = *subject.file;
  if (const relocation* fixup = file.relocation_in(place, size)) {
    // The addend of a relative operand allows for its own four bytes.
    return describe(file, *fixup, target ? 4 : 0);
  }
  if (!target || (subject.contains(*target) && *target != subject.start.address)) return "";
  const location referent{place.section, *target};
  std::string name = file.name_at(referent);
  if (!name.empty()) return name;
  // An entry of the global offset table is known by what the loader puts in it.
  const relocation* entry = file.relocation_in(referent, 1);
  return entry == nullptr ? describe(file, referent) : "&" + describe(file, *entry, 0);
}

}  // namespace

std::vector<instruction> disassemble(const function& subject) {
  static const decoder cpu;
  std::vector<instruction> instructions;
  for (std::uint64_t offset = 0, size = 0; offset < subject.code.size(); offset += size) {
    const location place = subject.start + offset;
    const llvm::ArrayRef<std::uint8_t> bytes(subject.code.subspan(offset));
    llvm::MCInst decoded;
    if (cpu.reader->getInstruction(decoded, size, bytes, place.address, llvm::nulls()) ==
        llvm::MCDisassembler::Success) {
      const auto target = cpu.target_of(decoded, place.address, size);
      instructions.push_back({offset, cpu.text_of(decoded, place.address + size),
                              find_reference(subject, place, size, target)});
      cpu.describe_effects(decoded, instructions.back());
      if (cpu.analysis->isBranch(decoded) && target && subject.contains(*target) &&
          subject.file->relocation_in(place, size) == nullptr) {
        instructions.back().branch = *target - subject.start.address;
      }
    } else {
      instructions.push_back({offset, llvm::formatv(".byte {0:x2}", bytes.front()), ""});
      size = 1;
    }
  }
  return instructions;
}

}  // namespace weft::inspect
