// Writes each managed function's record (abi/map_format.hpp) as the function is printed.
// Instruction sizes are not known yet, so positions are labels, and the assembler subtracts them.

#include <llvm/BinaryFormat/ELF.h>
#include <llvm/CodeGen/AsmPrinter.h>
#include <llvm/CodeGen/AsmPrinterHandler.h>
#include <llvm/CodeGen/MachineFrameInfo.h>
#include <llvm/CodeGen/MachineFunction.h>
#include <llvm/IR/InlineAsm.h>
#include <llvm/MC/MCContext.h>
#include <llvm/MC/MCSectionELF.h>
#include <llvm/MC/MCStreamer.h>

#include <optional>

#include "machine/module_state.hpp"
#include "machine/pointer_writer.hpp"
#include "machine/steps.hpp"
#include "marks.hpp"
#include "target/target.hpp"
#include "weft/abi/map_format.hpp"

namespace weft::plugin {
namespace {

using safety = std::optional<abi::unsafe_reason>;

safety whole_function_safety(const llvm::Function& function) {
  if (is_runtime(*function.getParent())) return abi::unsafe_reason::runtime;
  if (function.hasFnAttribute(mark::nosplit)) return abi::unsafe_reason::nosplit;
  if (function.hasFnAttribute(mark::nopreempt)) return abi::unsafe_reason::nopreempt;
  return std::nullopt;
}

safety instruction_safety(const llvm::MachineInstr& instruction) {
  if (target::is_check_instruction(instruction)) return abi::unsafe_reason::stack_check;
  if (instruction.isInlineAsm() &&
      !target::inspect_assembly(
           instruction.getOperand(llvm::InlineAsm::MIOp_AsmString).getSymbolName())
           .indivisible) {
    return abi::unsafe_reason::inline_assembly;
  }
  return std::nullopt;
}

bool preserves_scratch(const llvm::Function& function) {
  const llvm::CallingConv::ID convention = function.getCallingConv();
  return convention != llvm::CallingConv::C && convention != llvm::CallingConv::Fast;
}

std::uint64_t flags_of(const llvm::MachineFunction& function) {
  namespace flag = abi::function_flag;
  const llvm::Function& source = function.getFunction();
  return (current_module_state().function.has_stack_check ? flag::stack_check : 0) |
         (source.hasFnAttribute(mark::nosplit) ? flag::nosplit : 0) |
         (source.hasFnAttribute(mark::nopreempt) ? flag::nopreempt : 0) |
         (is_runtime(*source.getParent()) ? flag::runtime : 0) |
         (preserves_scratch(source) ? flag::preserves_scratch : 0) |
         (function.getFrameInfo().hasVarSizedObjects() ? flag::dynamic_frame : 0);
}

class map_writer : public llvm::AsmPrinterHandler {
 public:
  explicit map_writer(llvm::AsmPrinter& printer) : printer_(printer) {}

  void beginFunction(const llvm::MachineFunction* function) override {
    managed_ = is_managed(function->getFunction());
    if (!managed_) return;
    ranges_.clear();
    current_ = std::nullopt;
    begin_ = label();
    pointers_.emplace(printer_, *function, begin_);
    whole_function_ = whole_function_safety(function->getFunction());
    change_safety(whole_function_);
  }

  void beginInstruction(const llvm::MachineInstr* instruction) override {
    if (!managed_) return;
    pointers_->begin_instruction(*instruction);
    if (!whole_function_ && !instruction->isMetaInstruction()) {
      change_safety(pointers_->hides_pointer() ? abi::unsafe_reason::pointer_as_integer
                                               : instruction_safety(*instruction));
    }
  }

  void endInstruction() override {
    if (managed_) pointers_->end_instruction();
  }

  void endFunction(const llvm::MachineFunction* function) override {
    if (!managed_) return;
    llvm::MCStreamer& out = *printer_.OutStreamer;
    out.pushSection();
    // The exception table has been written by now, so go back to the end of the code.
    out.switchSection(function->getSection());
    change_safety(std::nullopt);
    llvm::MCSymbol* end = label();
    out.switchSection(section_for(*function));
    write_record(*function, end);
    out.popSection();
    current_module_state().frame_objects.clear();
  }

  void endModule() override { emit_stubs(printer_); }

 private:
  struct range {
    llvm::MCSymbol* begin;
    llvm::MCSymbol* end;
    abi::unsafe_reason reason;
  };

  llvm::MCSymbol* label() {
    llvm::MCSymbol* symbol = printer_.OutContext.createTempSymbol();
    printer_.OutStreamer->emitLabel(symbol);
    return symbol;
  }

  void change_safety(safety next) {
    if (next == current_) return;
    llvm::MCSymbol* here = label();
    if (current_) ranges_.back().end = here;
    if (next) ranges_.push_back({here, nullptr, *next});
    current_ = next;
  }

  /// One map section for each text section, in the same group, so that they are dropped together.
  llvm::MCSection* section_for(const llvm::MachineFunction& function) {
    const auto* text = static_cast<const llvm::MCSectionELF*>(function.getSection());
    llvm::MCSection*& section = sections_[text];
    if (section == nullptr) {
      section = printer_.OutContext.getELFSection(
          abi::map_section_name, llvm::ELF::SHT_PROGBITS,
          llvm::ELF::SHF_ALLOC | (text->getFlags() & llvm::ELF::SHF_GROUP), 0, text->getGroup(),
          text->isComdat(), sections_.size(), nullptr);
    }
    return section;
  }

  /// Writes the byte length of what `write` emits, and then that.
  void write_sized(llvm::function_ref<void()> write) {
    llvm::MCSymbol* begin = printer_.OutContext.createTempSymbol();
    llvm::MCSymbol* end = printer_.OutContext.createTempSymbol();
    printer_.emitLabelDifferenceAsULEB128(end, begin);
    printer_.OutStreamer->emitLabel(begin);
    write();
    printer_.OutStreamer->emitLabel(end);
  }

  void write_unsafe_ranges() {
    llvm::MCSymbol* position = begin_;
    for (const range& unsafe : ranges_) {
      printer_.emitLabelDifferenceAsULEB128(unsafe.begin, position);
      printer_.emitLabelDifferenceAsULEB128(unsafe.end, unsafe.begin);
      printer_.emitInt8(static_cast<int>(unsafe.reason));
      position = unsafe.end;
    }
  }

  void write_record(const llvm::MachineFunction& function, llvm::MCSymbol* end) {
    printer_.OutStreamer->emitLabel(current_module_state().function.record);
    printer_.emitInt8(abi::map_version);
    printer_.emitLabelDifference(begin_, label(), sizeof(std::int32_t));
    write_sized([&] {
      printer_.emitLabelDifferenceAsULEB128(end, begin_);
      printer_.emitULEB128(flags_of(function));
      printer_.emitULEB128(current_module_state().function.frame_size);
      write_sized([&] { write_unsafe_ranges(); });
      pointers_->write_table();
    });
  }

  llvm::AsmPrinter& printer_;
  llvm::DenseMap<const llvm::MCSection*, llvm::MCSection*> sections_;

  // The function being printed.
  bool managed_ = false;
  llvm::MCSymbol* begin_ = nullptr;
  safety whole_function_;
  safety current_;
  llvm::SmallVector<range> ranges_;
  std::optional<pointer_writer> pointers_;
};

}  // namespace

void add_map_writer(llvm::AsmPrinter& printer) {
  printer.addAsmPrinterHandler(std::make_unique<map_writer>(printer));
}

}  // namespace weft::plugin
