// Decides which functions check the stack.
//
// The invariant is that at most one frame is ever unchecked, and that it fits in the reserve
// (see abi/layout.h). So a function goes without a check only if it is nosplit, whose calls make
// room first, or is a small leaf that only managed code in this file can reach. Foreign code must
// meet a check even in a leaf, since a failed check is how a callback gets back onto a P.

#include <llvm/CodeGen/MachineFrameInfo.h>
#include <llvm/CodeGen/MachineFunction.h>
#include <llvm/MC/MCContext.h>

#include <limits>

#include "diagnostics.hpp"
#include "machine/module_state.hpp"
#include "machine/steps.hpp"
#include "marks.hpp"
#include "target/target.hpp"
#include "weft/abi/contract.hpp"

namespace weft::plugin {
namespace {

/// Frame and argument sizes reach the slow path as signed 32-bit numbers.
constexpr std::uint64_t largest_frame = std::numeric_limits<std::int32_t>::max();

/// setjmp and its kin run on the caller's segment, outside any gate.
constexpr std::uint64_t ungated_call_room = 1024;

/// Whether a call that cannot tell what it reaches may arrive here.
bool may_be_called_blindly(const llvm::Function& function) {
  return !function.hasLocalLinkage() || function.hasAddressTaken() ||
         function.hasFnAttribute(mark::always_check);
}

bool needs_check(const llvm::MachineFunction& function, const target::frame& frame) {
  const llvm::Function& source = function.getFunction();
  if (source.hasFnAttribute(mark::nosplit) || source.hasFnAttribute(mark::never_check))
    return false;
  // A call that the programmer kept out of line stays a synchronous safe point.
  return function.getFrameInfo().hasCalls() || function.getFrameInfo().hasVarSizedObjects() ||
         frame.size > WEFT_ABI_UNCHECKED_FRAME || may_be_called_blindly(source) ||
         source.hasFnAttribute(llvm::Attribute::NoInline);
}

/// The runtime may stop for the monitor only where the program enters it, before it has any state.
bool is_inside_runtime(const llvm::Function& function) {
  return is_runtime(*function.getParent()) &&
         (function.hasLocalLinkage() || function.hasHiddenVisibility());
}

void add_check(llvm::MachineFunction& function, target::frame frame) {
  const llvm::Function& source = function.getFunction();
  if (function.exposesReturnsTwice()) frame.size += ungated_call_room;
  if (std::max(frame.size, frame.argument_bytes) > largest_frame) {
    report_error(source, "has a frame of " + llvm::Twine(frame.size) + " bytes; the limit is " +
                             llvm::Twine(largest_frame));
    return;
  }
  const bool inside = is_inside_runtime(source);
  target::insert_stack_check(function, frame, may_be_called_blindly(source),
                             inside ? abi::symbol::grow_runtime : abi::symbol::grow,
                             inside ? abi::symbol::grow_runtime_sized : abi::symbol::grow_sized);
}

}  // namespace

void add_stack_check(llvm::MachineFunction& function) {
  const llvm::Function& source = function.getFunction();
  shorten_indirect_calls(function);
  const target::frame frame = target::measure_frame(function);
  const bool checked = needs_check(function, frame);
  if (checked) {
    add_check(function, frame);
  } else if (frame.size > WEFT_ABI_UNCHECKED_FRAME) {
    report_error(source, "has a frame of " + llvm::Twine(frame.size) +
                             " bytes, and the limit for a nosplit function is " +
                             llvm::Twine(WEFT_ABI_UNCHECKED_FRAME) +
                             "; use [[weft::nopreempt]], which lets the stack grow");
  } else if (may_be_called_blindly(source)) {
    target::insert_marker(function);
  }

  llvm::MCSymbol* record = function.getContext().createTempSymbol("weft_map");
  target::append_trailer(function, record);
  current_module_state().function = {record, frame.size, checked};
}

}  // namespace weft::plugin
