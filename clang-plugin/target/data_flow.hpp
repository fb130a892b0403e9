// The part of the seam to the CPU that the pointer analysis needs: how instructions move values
// that are wide enough to be pointers, and where the frame is.
#pragma once

#include <llvm/CodeGen/MachineFunction.h>

#include <cstdint>
#include <optional>

#include "weft/abi/pointer_format.hpp"

namespace weft::plugin::target {

struct memory_access {
  /// Set if the address is just this register plus the displacement.
  llvm::Register base;
  std::int64_t displacement = 0;
  std::uint64_t size = 0;
};

/// What an instruction does with possible pointers. Reading part of a register, or reading it for
/// floating-point arithmetic, is no use of a pointer, and does not appear here.
struct data_flow {
  /// Read whatever becomes of the results: addresses, arguments, operands of comparisons.
  abi::place_set needed;
  /// Read to compute the results.
  abi::place_set sources;
  /// Given a pointer, if a source has one or `makes_pointer` is set.
  abi::place_set results;
  /// Lose their old value.
  abi::place_set overwritten;
  bool makes_pointer = false;
  /// The sources are needed even if the results are not, as when they also set the flags.
  bool observes_sources = false;

  /// One more source, and one more result.
  std::optional<memory_access> load, store;
  /// The store is certain to write all of its bytes.
  bool store_overwrites = false;
};

/// For an instruction whose registers and frame are final.
data_flow data_flow_of(const llvm::MachineInstr& instruction);

/// The place of a register that is wide enough for a pointer.
std::optional<unsigned> place_of(const llvm::MachineFunction& function, llvm::MCRegister reg);

/// The registers that a call of the usual convention does not preserve.
const abi::place_set& scratch_registers();

/// Whether this frame index is only the address of a load or store, at a fixed offset.
bool is_direct_access(const llvm::MachineOperand& frame_index);

/// Where the registers that address a frame point, as offsets from its top (see `abi::stack_slot`).
struct frame_layout {
  llvm::Register stack_pointer;
  std::int64_t stack_pointer_at_entry = 0;
  /// After the prologue, and before any alloca or any pushing of arguments.
  std::int64_t stack_pointer_in_body = 0;
  /// The frame pointer and its like, which stay put.
  llvm::SmallDenseMap<llvm::Register, std::int64_t, 4> fixed_registers;
  abi::realignment realigned;
};
frame_layout layout_of(const llvm::MachineFunction& function);

/// What the instruction adds to the stack pointer, leaving out realignment; empty if unknown.
std::optional<std::int64_t> stack_pointer_change(const llvm::MachineInstr& instruction);

/// The register in which a function receives this integer argument, if that is easy to tell.
llvm::MCRegister register_of(const llvm::MachineFunction& function, const llvm::Argument& argument);

}  // namespace weft::plugin::target
