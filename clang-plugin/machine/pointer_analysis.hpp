// Finds the places that may hold a live pointer before each instruction of the final machine code.
#pragma once

#include <cstdint>
#include <vector>

#include "weft/abi/pointer_format.hpp"

namespace llvm {
class MachineFunction;
class MachineInstr;
}  // namespace llvm

namespace weft::plugin {

struct instruction_pointers {
  const llvm::MachineInstr* instruction;
  abi::place_set places;
  /// Some pointer lives only as an integer here (see ir/hidden_pointers.cpp).
  bool hidden;
};

struct function_pointers {
  /// In the order of the code, without the instructions that have no bytes.
  std::vector<instruction_pointers> instructions;
  /// From the lowest up. The tracked ones are the places from `abi::place::first_word` on.
  std::vector<abi::stack_slot> slots;
  /// Where the fixed part of the frame ends.
  std::int64_t bottom = 0;
  abi::realignment realigned;
};

function_pointers find_pointers(const llvm::MachineFunction& function);

}  // namespace weft::plugin
