// An unsafe range covers a nosplit or nopreempt body but not what it calls, so such a function
// also counts itself into the goroutine's holds:
//
//   ++holds; if (attention) checkpoint();              // A callback may have no P to hold yet.
//   ...
//   if (--holds == 0 && preemption_requested) checkpoint();
//
// Without the second checkpoint, a loop around the function might never be caught outside it.

#include <llvm/ADT/SetVector.h>
#include <llvm/Analysis/CFG.h>

#include "ir/builder.hpp"
#include "ir/steps.hpp"
#include "weft/abi/contract.hpp"

namespace weft::plugin {
namespace {

llvm::Value* add_to_holds(runtime_builder& builder, int change) {
  builder.compiler_barrier();
  llvm::Value* holds =
      builder.CreateAdd(builder.load_thread_field(builder.getInt32Ty(), WEFT_ABI_THREAD_HOLDS),
                        llvm::ConstantInt::getSigned(builder.getInt32Ty(), change));
  builder.store_thread_field(holds, WEFT_ABI_THREAD_HOLDS);
  builder.compiler_barrier();
  return holds;
}

llvm::Value* is_flag_set(runtime_builder& builder, unsigned offset) {
  return builder.CreateIsNotNull(builder.load_thread_field(builder.getInt8Ty(), offset));
}

void answer_monitor(runtime_builder& builder) {
  builder.rarely(is_flag_set(builder, WEFT_ABI_THREAD_ATTENTION),
                 [&] { builder.call_routine(abi::symbol::checkpoint); });
}

}  // namespace

void hold_preemption(llvm::Function& function) {
  for (llvm::Instruction* exit : exits_of(function)) {
    runtime_builder builder(exit);
    llvm::Value* released = builder.CreateIsNull(add_to_holds(builder, -1));
    builder.rarely(
        builder.CreateAnd(released, is_flag_set(builder, WEFT_ABI_THREAD_PREEMPTION_REQUESTED)),
        [&] { builder.call_routine(abi::symbol::checkpoint); });
  }

  runtime_builder builder(after_static_allocas(function));
  add_to_holds(builder, +1);
  answer_monitor(builder);
}

void poll_in_loops(llvm::Function& function) {
  llvm::SmallVector<std::pair<const llvm::BasicBlock*, const llvm::BasicBlock*>> back_edges;
  llvm::FindFunctionBackedges(function, back_edges);
  llvm::SmallSetVector<const llvm::BasicBlock*, 8> headers;
  headers.insert_range(llvm::make_second_range(back_edges));
  for (const llvm::BasicBlock* header : headers) {
    runtime_builder builder(&*const_cast<llvm::BasicBlock*>(header)->getFirstInsertionPt());
    answer_monitor(builder);
  }
}

}  // namespace weft::plugin
