// The prologue's check covers a frame of fixed size that is left by a return or an exception.
// This file covers the rest:
//
//   alloca, VLAs   move the stack pointer to another segment if there is no room. The frame stays
//                  where it is, since such a function addresses it through the frame pointer.
//   setjmp         returns a second time, perhaps many segments and gates further up.
//   va_start       must find stack arguments that growth did not copy, not knowing their size.

#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/IR/Module.h>
#include <llvm/Transforms/Utils/BasicBlockUtils.h>

#include "diagnostics.hpp"
#include "ir/builder.hpp"
#include "ir/steps.hpp"
#include "marks.hpp"
#include "target/target.hpp"
#include "weft/abi/contract.hpp"

namespace weft::plugin {
namespace {

/// A bound on what the function itself puts below a dynamic allocation: the arguments of a call.
std::uint64_t outgoing_argument_bound(llvm::Function& function) {
  const llvm::DataLayout& layout = function.getDataLayout();
  std::uint64_t bound = 0;
  for (llvm::Instruction& instruction : llvm::instructions(function)) {
    auto* call = llvm::dyn_cast<llvm::CallBase>(&instruction);
    if (call == nullptr) continue;
    std::uint64_t bytes = 0;
    for (const llvm::Use& argument : call->args()) {
      llvm::Type* type = call->getParamByValType(call->getArgOperandNo(&argument));
      if (type == nullptr) type = argument->getType();
      // Padding before an argument is less than the argument's own size.
      if (type->isSized()) bytes += 2 * llvm::alignTo(layout.getTypeAllocSize(type), 8);
    }
    bound = std::max(bound, bytes);
  }
  return bound;
}

void make_room_for(llvm::AllocaInst& allocation, std::uint64_t extra) {
  runtime_builder builder(&allocation);
  llvm::Type* word = builder.getInt64Ty();
  llvm::Value* bytes = builder.CreateMul(
      builder.CreateZExtOrTrunc(allocation.getArraySize(), word),
      builder.getInt64(allocation.getDataLayout().getTypeAllocSize(allocation.getAllocatedType())));
  llvm::Value* needed = builder.CreateBinaryIntrinsic(
      llvm::Intrinsic::uadd_sat, bytes, builder.getInt64(extra + allocation.getAlign().value()));

  llvm::Value* guard = builder.CreateLoad(word, target::guard_word(builder), /*isVolatile=*/true);
  llvm::Value* room = builder.CreateBinaryIntrinsic(
      llvm::Intrinsic::usub_sat, builder.CreatePtrToInt(builder.CreateStackSave(), word), guard);
  builder.rarely(builder.CreateICmpULE(room, needed), [&] {
    builder.CreateStackRestore(
        builder.call_runtime(abi::symbol::extend_stack, builder.getPtrTy(), {needed}));
  });
}

void track_dynamic_allocations(llvm::Function& function,
                               llvm::ArrayRef<llvm::AllocaInst*> allocations,
                               llvm::ArrayRef<llvm::CallInst*> restores) {
  if (function.hasFnAttribute(mark::nosplit)) {
    report_error(function,
                 "is nosplit, but alloca or a variable-length array gives its frame no bound; "
                 "use [[weft::nopreempt]], which lets the stack grow");
    return;
  }
  const std::uint64_t extra = outgoing_argument_bound(function);
  llvm::Value* entry_pointer = runtime_builder(after_static_allocas(function)).CreateStackSave();
  for (llvm::AllocaInst* allocation : allocations) make_room_for(*allocation, extra);
  for (llvm::CallInst* restore : restores) {
    runtime_builder(restore->getNextNode()).call_routine(abi::symbol::resynchronize);
  }
  for (llvm::Instruction* exit : exits_of(function)) {
    runtime_builder builder(exit);
    builder.CreateStackRestore(entry_pointer);
    builder.call_routine(abi::symbol::resynchronize);
  }
  // Code built without exceptions gets no landing pad, and yet a C++ exception may pass through.
  if (!function.hasPersonalityFn()) {
    function.setPersonalityFn(runtime_function(
        *function.getParent(), abi::symbol::personality,
        llvm::FunctionType::get(llvm::Type::getInt32Ty(function.getContext()), true)));
  }
}

llvm::Instruction* first_instruction_after(llvm::CallBase& call) {
  auto* invoke = llvm::dyn_cast<llvm::InvokeInst>(&call);
  if (invoke == nullptr) return call.getNextNode();
  llvm::SplitCriticalEdge(invoke, 0);
  return &*invoke->getNormalDest()->getFirstInsertionPt();
}

void track_second_return(llvm::CallBase& call) {
  runtime_builder builder(&call);
  llvm::Type* count = builder.getInt32Ty();
  // A longjmp may leave nosplit functions, so the count of holds is put back. Only memory is
  // reliable after a second return.
  llvm::Value* slot =
      runtime_builder(after_static_allocas(*call.getFunction())).CreateAlloca(count);
  llvm::Value* holds = builder.load_thread_field(count, WEFT_ABI_THREAD_HOLDS);
  builder.CreateStore(holds, slot, /*isVolatile=*/true);

  // vfork's child borrows the thread state and the stack, and must never enter the scheduler.
  const llvm::Function* callee = call.getCalledFunction();
  const bool forks = callee != nullptr && callee->getName() == "vfork" && call.getType() == count;
  if (forks) {
    builder.store_thread_field(builder.CreateAdd(holds, builder.getInt32(1)),
                               WEFT_ABI_THREAD_HOLDS);
  }

  builder.SetInsertPoint(first_instruction_after(call));
  builder.call_routine(abi::symbol::resynchronize);
  holds = builder.CreateLoad(count, slot, /*isVolatile=*/true);
  if (forks)
    holds = builder.CreateAdd(holds, builder.CreateZExt(builder.CreateIsNull(&call), count));
  builder.store_thread_field(holds, WEFT_ABI_THREAD_HOLDS);
}

void find_original_arguments(llvm::VAStartInst& start) {
  runtime_builder builder(start.getNextNode());
  target::point_at_original_arguments(
      builder, start.getArgList(),
      runtime_function(builder.module(), abi::symbol::growth_return,
                       llvm::FunctionType::get(builder.getVoidTy(), false)));
}

}  // namespace

void track_stack_changes(llvm::Function& function) {
  llvm::SmallVector<llvm::AllocaInst*> allocations;
  llvm::SmallVector<llvm::CallInst*> restores;
  llvm::SmallVector<llvm::CallBase*> second_returns;
  llvm::SmallVector<llvm::VAStartInst*> starts;
  for (llvm::Instruction& instruction : llvm::instructions(function)) {
    if (auto* allocation = llvm::dyn_cast<llvm::AllocaInst>(&instruction)) {
      if (!allocation->isStaticAlloca()) allocations.push_back(allocation);
    } else if (auto* start = llvm::dyn_cast<llvm::VAStartInst>(&instruction)) {
      starts.push_back(start);
    } else if (auto* call = llvm::dyn_cast<llvm::CallBase>(&instruction)) {
      if (call->getIntrinsicID() == llvm::Intrinsic::stackrestore) {
        restores.push_back(llvm::cast<llvm::CallInst>(call));
      } else if (call->hasFnAttr(llvm::Attribute::ReturnsTwice) ||
                 call->getIntrinsicID() == llvm::Intrinsic::eh_sjlj_setjmp) {
        second_returns.push_back(call);
      }
    }
  }
  for (llvm::VAStartInst* start : starts) find_original_arguments(*start);
  for (llvm::CallBase* call : second_returns) track_second_return(*call);
  if (!allocations.empty()) track_dynamic_allocations(function, allocations, restores);
}

}  // namespace weft::plugin
