#include "ir/builder.hpp"

#include <llvm/IR/MDBuilder.h>
#include <llvm/IR/Module.h>
#include <llvm/Transforms/Utils/BasicBlockUtils.h>
#include <llvm/Transforms/Utils/EscapeEnumerator.h>

#include "marks.hpp"
#include "target/target.hpp"
#include "weft/abi/layout.h"

namespace weft::plugin {

runtime_builder::runtime_builder(llvm::Instruction* position) : IRBuilder(position) {
  // In a function with debug information, a call needs a location even if it has no line.
  llvm::DISubprogram* scope = position->getFunction()->getSubprogram();
  if (scope != nullptr && !getCurrentDebugLocation()) {
    SetCurrentDebugLocation(llvm::DILocation::get(getContext(), 0, 0, scope));
  }
}

llvm::CallInst* runtime_builder::call_runtime(std::string_view name, llvm::Type* result,
                                              llvm::ArrayRef<llvm::Value*> arguments,
                                              llvm::CallingConv::ID convention) {
  const auto types = llvm::map_to_vector(arguments, std::mem_fn(&llvm::Value::getType));
  llvm::Function* callee =
      runtime_function(module(), name, llvm::FunctionType::get(result, types, false));
  callee->setCallingConv(convention);
  callee->setDoesNotThrow();
  llvm::CallInst* call = CreateCall(callee, arguments);
  call->setCallingConv(convention);
  return call;
}

void runtime_builder::call_routine(std::string_view name) {
  call_runtime(name, getVoidTy(), {}, llvm::CallingConv::PreserveAll);
}

llvm::Value* runtime_builder::load_thread_field(llvm::Type* type, unsigned offset) {
  return CreateLoad(type, target::thread_field(*this, offset), /*isVolatile=*/true);
}

void runtime_builder::store_thread_field(llvm::Value* value, unsigned offset) {
  CreateStore(value, target::thread_field(*this, offset), /*isVolatile=*/true);
}

void runtime_builder::tie_to_thread() { store_thread_field(getInt8(1), WEFT_ABI_THREAD_TIED); }

void runtime_builder::compiler_barrier() {
  CreateFence(llvm::AtomicOrdering::SequentiallyConsistent, llvm::SyncScope::SingleThread);
}

void runtime_builder::continue_at(llvm::Instruction* position) {
  const llvm::DebugLoc location = getCurrentDebugLocation();
  SetInsertPoint(position);
  SetCurrentDebugLocation(location);
}

void runtime_builder::rarely(llvm::Value* condition, llvm::function_ref<void()> emit) {
  llvm::Instruction* rest = &*GetInsertPoint();
  continue_at(llvm::SplitBlockAndInsertIfThen(
      condition, rest, false, llvm::MDBuilder(getContext()).createUnlikelyBranchWeights()));
  emit();
  continue_at(rest);
}

llvm::Value* runtime_builder::choose(llvm::Value* condition,
                                     llvm::function_ref<llvm::Value*()> rare,
                                     llvm::function_ref<llvm::Value*()> usual) {
  llvm::Instruction* rest = &*GetInsertPoint();
  llvm::Instruction* rare_end = nullptr;
  llvm::Instruction* usual_end = nullptr;
  llvm::SplitBlockAndInsertIfThenElse(condition, rest, &rare_end, &usual_end,
                                      llvm::MDBuilder(getContext()).createUnlikelyBranchWeights());
  continue_at(rare_end);
  llvm::Value* rare_value = rare();
  continue_at(usual_end);
  llvm::Value* usual_value = usual();
  continue_at(rest);
  llvm::PHINode* result = CreatePHI(usual_value->getType(), 2);
  result->addIncoming(rare_value, rare_end->getParent());
  result->addIncoming(usual_value, usual_end->getParent());
  return result;
}

llvm::Function* runtime_function(llvm::Module& module, std::string_view name,
                                 llvm::FunctionType* type) {
  return llvm::cast<llvm::Function>(
      module.getOrInsertFunction(WEFT_ABI_PREFIX + std::string(name), type).getCallee());
}

llvm::Function* make_helper(llvm::Module& module, const llvm::Twine& name,
                            llvm::FunctionType* type) {
  auto* helper = llvm::Function::createWithDefaultAttr(type, llvm::GlobalValue::InternalLinkage, 0,
                                                       name, &module);
  helper->addFnAttr(llvm::Attribute::NoInline);
  helper->setUWTableKind(llvm::UWTableKind::Async);
  llvm::BasicBlock::Create(module.getContext(), "", helper);
  return helper;
}

llvm::SmallVector<llvm::CallBase*> calls_of(llvm::Value* function) {
  llvm::SmallVector<llvm::CallBase*> calls;
  if (function == nullptr) return calls;
  for (llvm::Use& use : function->uses()) {
    auto* call = llvm::dyn_cast<llvm::CallBase>(use.getUser());
    if (call != nullptr && call->isCallee(&use)) calls.push_back(call);
  }
  return calls;
}

llvm::Instruction* after_static_allocas(llvm::Function& function) {
  llvm::BasicBlock& entry = function.getEntryBlock();
  const auto is_static = [](const llvm::Instruction& instruction) {
    const auto* allocation = llvm::dyn_cast<llvm::AllocaInst>(&instruction);
    return allocation != nullptr && allocation->isStaticAlloca();
  };
  const auto rest = llvm::find_if_not(entry, is_static);
  for (llvm::Instruction& later : llvm::make_early_inc_range(llvm::make_range(rest, entry.end()))) {
    if (is_static(later)) later.moveBefore(rest);
  }
  return &*rest;
}

llvm::SmallVector<llvm::Instruction*> exits_of(llvm::Function& function) {
  // An exception skips a landing pad that has only catch clauses, none of them matching.
  llvm::SmallVector<llvm::Instruction*> exits;
  for (llvm::BasicBlock& block : function) {
    if (llvm::LandingPadInst* pad = block.getLandingPadInst()) pad->setCleanup(true);
  }
  llvm::EscapeEnumerator escapes(function, "weft.cleanup");
  while (llvm::IRBuilder<>* position = escapes.Next())
    exits.push_back(&*position->GetInsertPoint());
  return exits;
}

void make_group_private(llvm::Module& module, llvm::Comdat& group) {
  if (group.getName().ends_with(private_suffix)) return;
  llvm::Comdat* renamed = module.getOrInsertComdat((group.getName() + private_suffix).str());
  renamed->setSelectionKind(group.getSelectionKind());
  for (llvm::GlobalObject* member : llvm::to_vector(group.getUsers())) member->setComdat(renamed);
}

}  // namespace weft::plugin
