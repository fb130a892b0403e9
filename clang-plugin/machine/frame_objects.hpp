// The objects of a frame whose address is taken. Any instruction or callee may then read or write
// them, so they are reported throughout, less the words that their types rule out.
#pragma once

#include <llvm/ADT/SmallVector.h>
#include <llvm/IR/ValueHandle.h>

#include <vector>

#include "weft/abi/pointer_format.hpp"

namespace llvm {
class AllocaInst;
class MachineFunction;
}  // namespace llvm

namespace weft::plugin {

namespace target {
struct frame_layout;
}

struct frame_object {
  int frame_index = 0;
  /// Null for an object that the back end made.
  const llvm::AllocaInst* allocation = nullptr;
  /// Follows the alloca if stack colouring gives it another one's space.
  llvm::WeakTrackingVH home;
  bool address_taken = false;
};

/// Notes the function's objects in the module state. Runs just after instruction selection, while
/// instructions still name them and no two share their space.
void note_frame_objects(llvm::MachineFunction& function);

/// The slots to report throughout the function. With `everything`, that takes in the objects whose
/// address is not taken, the spills and the stack arguments of calls.
std::vector<abi::stack_slot> exposed_slots(const llvm::MachineFunction& function,
                                           const target::frame_layout& layout, bool everything);

/// The offset of the lowest object. The stack arguments of calls are below it.
std::int64_t lowest_object_offset(const llvm::MachineFunction& function,
                                  const target::frame_layout& layout);

}  // namespace weft::plugin
