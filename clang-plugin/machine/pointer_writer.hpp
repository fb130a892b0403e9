// Writes one function's pointer table, for map_writer.cpp.
#pragma once

#include <llvm/CodeGen/AsmPrinter.h>

#include <cstddef>
#include <vector>

#include "machine/pointer_analysis.hpp"

namespace weft::plugin {

class pointer_writer {
 public:
  /// Analyses the function, which starts at `begin`.
  pointer_writer(llvm::AsmPrinter& printer, const llvm::MachineFunction& function,
                 llvm::MCSymbol* begin);

  /// To be called around the printing of each instruction.
  void begin_instruction(const llvm::MachineInstr& instruction);
  void end_instruction();
  /// Whether a pointer lives only as an integer at the instruction being printed.
  [[nodiscard]] bool hides_pointer() const { return printing_ != nullptr && printing_->hidden; }

  void write_table() const;

 private:
  struct row {
    /// An index into the function's instructions.
    std::size_t first;
    abi::place_set places;
    llvm::MCSymbol* label = nullptr;
  };

  void choose_rows();

  llvm::AsmPrinter& printer_;
  const llvm::MachineFunction& function_;
  function_pointers pointers_;
  std::vector<row> rows_;

  const instruction_pointers* printing_ = nullptr;
  std::size_t next_instruction_ = 0;
  std::size_t next_row_ = 1;
};

}  // namespace weft::plugin
