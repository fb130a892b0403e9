#include "ir/pipeline.hpp"

#include <llvm/IR/InstIterator.h>
#include <llvm/IR/Instructions.h>
#include <llvm/Passes/PassBuilder.h>

#include "diagnostics.hpp"
#include "ir/builder.hpp"
#include "ir/pointer_steps.hpp"
#include "ir/steps.hpp"
#include "marks.hpp"
#include "target/target.hpp"
#include "weft/abi/layout.h"

namespace weft::plugin {
namespace {

/// Naked functions are all assembly, and the loader runs an ifunc resolver before there is a guard
/// word to read. Both stay foreign.
bool can_be_managed(const llvm::Function& function) {
  return !function.isDeclarationForLinker() && !function.hasFnAttribute(mark::foreign) &&
         !function.hasFnAttribute(llvm::Attribute::Naked) &&
         llvm::none_of(function.users(), llvm::IsaPred<llvm::GlobalIFunc>);
}

/// Records what the machine passes cannot tell from one function alone.
void mark_check_exceptions(llvm::Function& function) {
  for (llvm::Instruction& instruction : llvm::instructions(function)) {
    auto* call = llvm::dyn_cast<llvm::CallInst>(&instruction);
    // A thunk that forwards unknown arguments cannot be moved. Its target checks instead.
    if (call != nullptr && call->isMustTailCall() && function.isVarArg()) {
      function.addFnAttr(mark::never_check);
    }
    auto* any_call = llvm::dyn_cast<llvm::CallBase>(&instruction);
    if (any_call == nullptr || !function.hasFnAttribute(mark::nosplit)) continue;
    // The one unchecked frame is taken, and the call finds out by the marker whom it reaches.
    if (auto* callee = llvm::dyn_cast<llvm::Function>(
            any_call->getCalledOperand()->stripPointerCastsAndAliases())) {
      if (!callee->isDeclaration()) callee->addFnAttr(mark::always_check);
    }
  }
}

void note_stray_flags(llvm::Function& function) {
  if (llvm::none_of(llvm::instructions(function), target::raises_stray_flags)) return;
  runtime_builder builder(after_static_allocas(function));
  builder.store_thread_field(builder.getInt8(1), WEFT_ABI_THREAD_STRAY_FLAGS);
}

void manage(llvm::Function& function, code_kind kind) {
  if (const llvm::StringRef problem = target::unsupported_convention(function); !problem.empty()) {
    report_error(function, problem);
  }
  function.setGC(collector_name.str());
  // The signal handler finds a function's map through its unwind entry.
  function.setUWTableKind(llvm::UWTableKind::Async);
  if (kind == code_kind::managed) {
    note_stray_flags(function);
    adapt_inline_assembly(function);
  }
  track_stack_changes(function);
  if (kind == code_kind::managed && holds_preemption(function)) hold_preemption(function);
  if (function.hasFnAttribute(llvm::Attribute::SanitizeThread)) poll_in_loops(function);
  mark_check_exceptions(function);
}

void before_optimisation(llvm::Module& module, code_kind kind) {
  read_annotations(module);
  note_declared_types(module);
  if (kind == code_kind::runtime) return;
  separate_thread_local_lifetimes(module);
  lower_per_thread_variables(module);
  trap_foreign_uses(module);
  adapt_library_calls(module);
}

void after_optimisation(llvm::Module& module, code_kind kind) {
  if (kind == code_kind::managed) lower_goroutine_variables(module);
  for (llvm::Function& function : module) {
    if (can_be_managed(function)) manage(function, kind);
  }
  if (kind == code_kind::managed) {
    give_private_names(module);
  } else {
    keep_runtime_to_itself(module);
    module.addModuleFlag(llvm::Module::Error, mark::runtime, 1);
  }
  module.addModuleFlag(llvm::Module::Error, mark::prepared, 1);
}

class weft_pass : public llvm::PassInfoMixin<weft_pass> {
 public:
  using step = void (*)(llvm::Module&, code_kind);

  weft_pass(step work, code_kind kind) : work_(work), kind_(kind) {}

  llvm::PreservedAnalyses run(llvm::Module& module, llvm::ModuleAnalysisManager& /*analyses*/) {
    work_(module, kind_);
    return llvm::PreservedAnalyses::none();
  }

  static bool isRequired() { return true; }  // NOLINT(readability-identifier-naming): LLVM's name

 private:
  step work_;
  code_kind kind_;
};

}  // namespace

void add_ir_passes(llvm::PassBuilder& builder, code_kind kind) {
  builder.registerPipelineStartEPCallback(
      [kind](llvm::ModulePassManager& passes, llvm::OptimizationLevel) {
        passes.addPass(weft_pass(before_optimisation, kind));
      });
  builder.registerOptimizerLastEPCallback(
      [kind](llvm::ModulePassManager& passes, llvm::OptimizationLevel, llvm::ThinOrFullLTOPhase) {
        passes.addPass(weft_pass(after_optimisation, kind));
      });
}

}  // namespace weft::plugin
