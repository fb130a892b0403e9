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

#include <algorithm>
#include <memory>
#include <optional>

#include "input_error.hpp"

namespace weft::inspect {
namespace {

const llvm::Target& find_target(const llvm::Triple& triple) {
  target::register_with_llvm();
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

  llvm::Triple triple{target::cpu.triple};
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
      instructions.push_back({target::effects_of(decoded, *cpu.opcodes, *cpu.registers), offset,
                              cpu.text_of(decoded, place.address + size),
                              find_reference(subject, place, size, target)});
      if (cpu.analysis->isBranch(decoded) && target && subject.contains(*target) &&
          subject.file->relocation_in(place, size) == nullptr) {
        instructions.back().branch = *target - subject.start.address;
      }
    } else {
      instructions.push_back({{}, offset, llvm::formatv(".byte {0:x2}", bytes.front()), ""});
      size = 1;
    }
  }
  return instructions;
}

}  // namespace weft::inspect
