// An IRBuilder that knows the runtime: its functions and its thread state.
#pragma once

#include <llvm/ADT/SmallVectorExtras.h>
#include <llvm/IR/IRBuilder.h>

#include <string_view>

namespace weft::plugin {

class runtime_builder : public llvm::IRBuilder<> {
 public:
  /// Inserts before `position`.
  explicit runtime_builder(llvm::Instruction* position);
  /// Appends to `block`.
  explicit runtime_builder(llvm::BasicBlock* block) : IRBuilder(block) {}

  [[nodiscard]] llvm::Module& module() const { return *GetInsertBlock()->getModule(); }

  /// Calls a runtime function that does not throw.
  llvm::CallInst* call_runtime(std::string_view name, llvm::Type* result,
                               llvm::ArrayRef<llvm::Value*> arguments = {},
                               llvm::CallingConv::ID convention = llvm::CallingConv::C);
  /// Calls one of the runtime's `void()` routines that preserve every register.
  void call_routine(std::string_view name);

  llvm::Value* load_thread_field(llvm::Type* type, unsigned offset);
  void store_thread_field(llvm::Value* value, unsigned offset);

  /// Notes that the goroutine is about to touch state of its OS thread.
  void tie_to_thread();

  /// Keeps the compiler from moving memory accesses across this point.
  void compiler_barrier();

  /// Runs the code that `emit` adds only if `condition` holds, which it seldom does.
  void rarely(llvm::Value* condition, llvm::function_ref<void()> emit);
  /// Gives the value that `rare` computes if `condition` holds, and otherwise that of `usual`.
  llvm::Value* choose(llvm::Value* condition, llvm::function_ref<llvm::Value*()> rare,
                      llvm::function_ref<llvm::Value*()> usual);

 private:
  /// Moves to just before `position`, keeping the source location.
  void continue_at(llvm::Instruction* position);
};

/// Declares a runtime function.
llvm::Function* runtime_function(llvm::Module& module, std::string_view name,
                                 llvm::FunctionType* type);

/// Makes a function, private to this file, with one empty block.
llvm::Function* make_helper(llvm::Module& module, const llvm::Twine& name,
                            llvm::FunctionType* type);

/// The calls whose callee is `function`, as opposed to other uses of its address.
llvm::SmallVector<llvm::CallBase*> calls_of(llvm::Value* function);

/// Gathers the fixed-size allocas at the top of the function, where splitting the entry block
/// leaves them fixed, and gives the instruction after them.
llvm::Instruction* after_static_allocas(llvm::Function& function);

/// The instructions by which control leaves the function, after giving exceptions one too.
llvm::SmallVector<llvm::Instruction*> exits_of(llvm::Function& function);

/// Moves every member of a COMDAT group to a group that foreign objects do not have.
void make_group_private(llvm::Module& module, llvm::Comdat& group);

}  // namespace weft::plugin
