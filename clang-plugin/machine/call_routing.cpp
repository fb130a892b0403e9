// Chooses each call's route (see route.hpp) and points the call at the stub for it.

#include <llvm/CodeGen/MachineFunction.h>
#include <llvm/CodeGen/TargetInstrInfo.h>
#include <llvm/CodeGen/TargetSubtargetInfo.h>
#include <llvm/MC/MCSymbol.h>
#include <llvm/Target/TargetMachine.h>

#include "diagnostics.hpp"
#include "machine/known_functions.hpp"
#include "machine/module_state.hpp"
#include "machine/steps.hpp"
#include "marks.hpp"
#include "target/target.hpp"

namespace weft::plugin {
namespace {

/// A variadic thunk forwards arguments whose size nobody knows. Should its target be foreign, the
/// gate copies this much.
constexpr std::uint64_t forwarded_argument_bytes = 512;

/// Whether the call is sure to reach managed code, whatever the linker and the loader do.
bool is_certainly_managed(const llvm::GlobalValue& callee) {
  // The runtime is linked into one object, so its hidden symbols are all its own.
  if (is_runtime(*callee.getParent()) && callee.hasHiddenVisibility()) return true;
  const auto* body = llvm::dyn_cast_or_null<llvm::Function>(callee.getAliaseeObject());
  if (body == nullptr || llvm::isa<llvm::GlobalIFunc>(callee) || !is_managed(*body)) return false;
  return (callee.isDSOLocal() && !callee.isWeakForLinker()) ||
         (callee.hasHiddenVisibility() && callee.getName().ends_with(private_suffix));
}

/// These report their return address, so no gate may come between. Where there is such a sanitizer,
/// the runtime leaves room for them below every segment.
bool is_sanitizer_hook(llvm::StringRef name) {
  return name.starts_with("__asan_") || name.starts_with("__tsan_") ||
         name.starts_with("__sanitizer_ptr_") || name.starts_with("__sanitizer_annotate_");
}

route usual_route(const llvm::Function& caller, const llvm::GlobalValue* callee,
                  llvm::StringRef name) {
  if (name.empty()) return route::gate;
  if (callee != nullptr && is_certainly_managed(*callee)) return route::direct;
  if (is_sanitizer_hook(name) && !is_runtime(*caller.getParent())) return route::direct;
  const auto* function = llvm::dyn_cast_or_null<llvm::Function>(callee);
  if (function != nullptr && function->hasFnAttribute(llvm::Attribute::ReturnsTwice)) {
    return route::jump;
  }
  if (function != nullptr && function->hasFnAttribute(mark::harmless)) return route::harmless;
  const route known = route_by_name(name);
  return known != route::jump && is_runtime(*caller.getParent()) ? route::runtime_gate : known;
}

stub stub_for(const llvm::MachineInstr& call, std::uint64_t argument_bytes) {
  const llvm::MachineFunction& function = *call.getMF();
  const llvm::MachineOperand& operand = call.getOperand(0);
  const llvm::GlobalValue* callee = operand.isGlobal() ? operand.getGlobal() : nullptr;

  stub result;
  result.argument_bytes = argument_bytes;
  if (callee != nullptr) {
    result.target = function.getTarget().getSymbol(callee)->getName();
  } else if (operand.isSymbol()) {
    result.target = operand.getSymbolName();
  } else if (operand.isMCSymbol()) {
    result.target = operand.getMCSymbol()->getName();
  }
  result.local =
      is_runtime(*function.getFunction().getParent()) || (callee && callee->hasLocalLinkage());

  result.way = usual_route(function.getFunction(), callee, result.target);
  if (result.way == route::jump) {
    result.argument_bytes = 0;
  } else if (function.getFunction().hasFnAttribute(mark::nosplit)) {
    result.way = route::from_unchecked;
  } else if (result.way != route::direct && argument_bytes != 0) {
    // Only the gate copies stack arguments.
    result.way = route::gate;
  }
  return result;
}

/// A tail call passes its stack arguments in the place of the caller's own.
std::uint64_t tail_call_argument_bytes(const llvm::MachineFunction& function) {
  const bool forwards = function.getFunction().hasFnAttribute(mark::never_check);
  return target::incoming_argument_bytes(function) + (forwards ? forwarded_argument_bytes : 0);
}

void route_call(llvm::MachineInstr& call, std::uint64_t argument_bytes) {
  llvm::MachineFunction& function = *call.getMF();
  const stub way = stub_for(call, argument_bytes);
  if (way.way == route::direct) return;
  if (way.way != route::jump && target::uses_stub_registers(call)) {
    report_error(function.getFunction(),
                 "makes a call with a static chain or too many register arguments, which leaves "
                 "no register free to route it");
    return;
  }
  current_module_state().stubs.insert(way);
  target::redirect_call(call, function.createExternalSymbolName(way.name()));
}

}  // namespace

void route_calls(llvm::MachineFunction& function) {
  const llvm::TargetInstrInfo& instructions = *function.getSubtarget().getInstrInfo();
  for (llvm::MachineBasicBlock& block : function) {
    std::uint64_t argument_bytes = block.getCallFrameSize();
    for (llvm::MachineInstr& instruction : llvm::make_early_inc_range(block)) {
      if (instructions.isFrameSetup(instruction)) {
        argument_bytes = llvm::alignTo(instructions.getFrameTotalSize(instruction), 8);
      } else if (target::is_routable_call(instruction)) {
        route_call(instruction,
                   instruction.isReturn() ? tail_call_argument_bytes(function) : argument_bytes);
      }
    }
  }
}

void shorten_indirect_calls(llvm::MachineFunction& function) {
  if (function.getFunction().hasOptSize()) return;
  const std::string usual_stub = stub{}.name();
  for (llvm::MachineBasicBlock& block : function) {
    for (llvm::MachineInstr& instruction : block) {
      if (instruction.isCall() && !instruction.isReturn() && !instruction.isInlineAsm() &&
          instruction.getOperand(0).isSymbol() &&
          instruction.getOperand(0).getSymbolName() == usual_stub) {
        target::add_short_cut(instruction);
      }
    }
  }
}

}  // namespace weft::plugin
