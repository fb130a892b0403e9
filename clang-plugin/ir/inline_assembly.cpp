// Inline assembly that calls a function or the kernel is foreign code in all but name: it may need
// a large stack, block, or be interrupted by the preemption signal. It is moved into a function of
// its own, which is called through the gate.

#include <llvm/IR/InlineAsm.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/Module.h>

#include "ir/builder.hpp"
#include "ir/steps.hpp"
#include "marks.hpp"
#include "target/target.hpp"

namespace weft::plugin {
namespace {

void move_behind_gate(llvm::CallInst& assembly) {
  llvm::Function& function = *assembly.getFunction();
  // Constants stay in place, since the text may need them as immediates.
  llvm::SmallVector<llvm::Use*> operands;
  llvm::SmallVector<llvm::Value*> values;
  for (llvm::Use& operand : assembly.args()) {
    if (llvm::isa<llvm::Constant>(operand)) continue;
    operands.push_back(&operand);
    values.push_back(operand);
  }
  llvm::Function* helper =
      make_helper(*function.getParent(), function.getName() + ".weft_assembly",
                  llvm::FunctionType::get(
                      assembly.getType(),
                      llvm::map_to_vector(values, std::mem_fn(&llvm::Value::getType)), false));
  helper->addFnAttr(mark::foreign);
  helper->addFnAttr(llvm::Attribute::NoRedZone);
  for (const char* name : {"target-cpu", "target-features", "min-legal-vector-width"}) {
    if (function.hasFnAttribute(name)) helper->addFnAttr(function.getFnAttribute(name));
  }
  assembly.replaceAllUsesWith(runtime_builder(&assembly).CreateCall(helper, values));

  assembly.removeFromParent();
  assembly.setDebugLoc({});
  for (auto [operand, parameter] : llvm::zip(operands, helper->args())) operand->set(&parameter);
  runtime_builder builder(&helper->getEntryBlock());
  assembly.insertInto(&helper->getEntryBlock(), helper->getEntryBlock().end());
  builder.CreateRet(assembly.getType()->isVoidTy() ? nullptr : &assembly);
}

}  // namespace

void adapt_inline_assembly(llvm::Function& function) {
  for (llvm::Instruction& instruction : llvm::make_early_inc_range(llvm::instructions(function))) {
    auto* call = llvm::dyn_cast<llvm::CallBase>(&instruction);
    if (call == nullptr || !call->isInlineAsm()) continue;
    const target::assembly_traits traits = target::inspect_assembly(
        llvm::cast<llvm::InlineAsm>(call->getCalledOperand())->getAsmString());
    if (traits.calls_out && llvm::isa<llvm::CallInst>(call)) {
      move_behind_gate(*llvm::cast<llvm::CallInst>(call));
    } else if (traits.reads_thread_pointer) {
      runtime_builder(call).tie_to_thread();
    }
  }
}

}  // namespace weft::plugin
