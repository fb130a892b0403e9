// Clang initialises all of a file's namespace-scope thread_locals together, behind one guard, and
// registers each destructor with the OS thread. Per-thread and per-goroutine variables begin and
// end at different times, so this gives each kind its own guard and its own list of destructors.

#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/Module.h>
#include <llvm/Transforms/Utils/Cloning.h>

#include "ir/steps.hpp"
#include "ir/thread_locals.hpp"
#include "weft/abi/contract.hpp"

namespace weft::plugin {
namespace {

llvm::GlobalVariable* thread_local_behind(llvm::Value* value) {
  if (!value->getType()->isPointerTy()) return nullptr;
  auto* variable = llvm::dyn_cast<llvm::GlobalVariable>(llvm::getUnderlyingObject(value));
  return variable != nullptr && variable->isThreadLocal() ? variable : nullptr;
}

/// The variable that one of Clang's initialiser or array-destructor functions is for. Others may
/// appear in the initial value, but the variable's own store or destructor comes last.
llvm::GlobalVariable* subject_of(llvm::Function& function);

/// The variable that a call of __cxa_thread_atexit is for.
llvm::GlobalVariable* subject_of(llvm::CallBase& registration) {
  if (auto* variable = thread_local_behind(registration.getArgOperand(1))) return variable;
  auto* destructor = llvm::dyn_cast<llvm::Function>(registration.getArgOperand(0));
  return destructor != nullptr && destructor->hasLocalLinkage() ? subject_of(*destructor) : nullptr;
}

llvm::GlobalVariable* subject_of(llvm::Function& function) {
  llvm::GlobalVariable* subject = nullptr;
  for (llvm::Instruction& instruction : llvm::instructions(function)) {
    auto* call = llvm::dyn_cast<llvm::CallBase>(&instruction);
    if (call != nullptr && call->getCalledOperand()->getName() == "__cxa_thread_atexit") {
      return subject_of(*call);
    }
    for (llvm::Value* operand : instruction.operand_values()) {
      if (auto* variable = thread_local_behind(operand)) subject = variable;
    }
  }
  return subject;
}

void mark_companions(llvm::Module& module) {
  const auto variables = thread_locals_of(module);
  const auto temporaries = llvm::filter_to_vector(
      variables, [](const auto* variable) { return variable->getName().starts_with("_ZGR"); });
  for (const llvm::GlobalVariable* variable : variables) {
    if (!is_per_thread(*variable)) continue;
    if (auto* guard = module.getNamedGlobal(companion_name("_ZGV", *variable))) {
      guard->addAttribute(mark::per_thread);
    }
    for (llvm::GlobalVariable* temporary : temporaries) {
      if (temporary->getName().starts_with(companion_name("_ZGR", *variable))) {
        temporary->addAttribute(mark::per_thread);
      }
    }
  }
}

/// The calls in `initialiser` that are for variables of one kind.
llvm::SmallVector<llvm::CallInst*> steps_of(llvm::Function& initialiser, bool per_thread) {
  llvm::SmallVector<llvm::CallInst*> steps;
  for (llvm::Instruction& instruction : llvm::instructions(initialiser)) {
    auto* call = llvm::dyn_cast<llvm::CallInst>(&instruction);
    llvm::Function* step = call != nullptr ? call->getCalledFunction() : nullptr;
    if (step == nullptr || step->isDeclaration()) continue;
    const llvm::GlobalVariable* subject = subject_of(*step);
    if ((subject != nullptr && is_per_thread(*subject)) == per_thread) steps.push_back(call);
  }
  return steps;
}

void split_initialiser(llvm::Module& module) {
  llvm::Function* shared = module.getFunction("__tls_init");
  llvm::GlobalVariable* guard = module.getNamedGlobal("__tls_guard");
  if (shared == nullptr || guard == nullptr || steps_of(*shared, true).empty()) return;

  auto* thread_guard =
      new llvm::GlobalVariable(module, guard->getValueType(), false, guard->getLinkage(),
                               guard->getInitializer(), "__tls_guard.per_thread");
  thread_guard->copyAttributesFrom(guard);
  thread_guard->addAttribute(mark::per_thread);
  llvm::ValueToValueMapTy replacements;
  replacements[guard] = thread_guard;
  llvm::Function* for_threads = llvm::CloneFunction(shared, replacements);
  for (llvm::CallInst* step : steps_of(*for_threads, false)) step->eraseFromParent();
  for (llvm::CallInst* step : steps_of(*shared, true)) step->eraseFromParent();

  for (const llvm::GlobalVariable* variable : thread_locals_of(module)) {
    llvm::GlobalAlias* entry = module.getNamedAlias(companion_name("_ZTH", *variable));
    if (is_per_thread(*variable) && entry != nullptr && entry->getAliasee() == shared) {
      entry->setAliasee(for_threads);
    }
  }
}

}  // namespace

void separate_thread_local_lifetimes(llvm::Module& module) {
  mark_companions(module);
  split_initialiser(module);
  for (llvm::CallBase* call : calls_of(module.getFunction("__cxa_thread_atexit"))) {
    const llvm::GlobalVariable* subject = subject_of(*call);
    if (subject != nullptr && !is_per_thread(*subject)) {
      call->setCalledFunction(
          runtime_function(module, abi::symbol::local_at_exit, call->getFunctionType()));
    }
  }
}

}  // namespace weft::plugin
