// Lowers the thread_locals that are, or may turn out to be, the OS thread's. Each use ties the
// goroutine to its thread and then asks for the address afresh. This has to come before the
// optimiser, which takes the address to be the same throughout a function.

#include <llvm/Demangle/Demangle.h>
#include <llvm/IR/Module.h>

#include "ir/steps.hpp"
#include "ir/thread_locals.hpp"

namespace weft::plugin {
namespace {

llvm::Value* thread_address(runtime_builder& builder, llvm::Function* accessor) {
  builder.tie_to_thread();
  return builder.CreateCall(accessor);
}

/// A managed definer keeps its initialiser under a private name; see goroutine_variables.cpp.
void choose_initialiser(llvm::GlobalVariable& variable, llvm::GlobalVariable& descriptor) {
  llvm::Module& module = *variable.getParent();
  llvm::Function* foreign = module.getFunction(companion_name("_ZTH", variable));
  if (foreign == nullptr) return;
  auto* managed =
      llvm::Function::Create(foreign->getFunctionType(), llvm::GlobalValue::ExternalWeakLinkage,
                             foreign->getName() + private_suffix, module);
  for (llvm::User* user : llvm::to_vector(foreign->users())) {
    auto* instruction = llvm::dyn_cast<llvm::Instruction>(user);
    if (instruction == nullptr) continue;
    runtime_builder builder(instruction);
    instruction->replaceUsesOfWith(
        foreign, builder.CreateSelect(builder.CreateIsNull(&descriptor), foreign, managed));
  }
}

void lower_declaration(llvm::GlobalVariable& variable) {
  llvm::Module& module = *variable.getParent();
  // A managed file that instantiates a template's variable leaves no thread-local symbol to fall
  // back on, so `extern template` can only mean a managed definition.
  const bool is_template = llvm::StringRef(llvm::demangle(variable.getName())).contains('<');
  auto* descriptor = new llvm::GlobalVariable(
      module, llvm::Type::getInt64Ty(module.getContext()), false,
      is_template ? llvm::GlobalValue::ExternalLinkage : llvm::GlobalValue::ExternalWeakLinkage,
      nullptr, descriptor_name(variable));
  descriptor->setVisibility(variable.getVisibility());
  choose_initialiser(variable, *descriptor);

  llvm::Function* accessor = is_template ? nullptr : make_thread_accessor(variable);
  replace_address(variable, [&](runtime_builder& builder) {
    const auto in_goroutine = [&] { return goroutine_address(builder, *descriptor, nullptr); };
    if (accessor == nullptr) return in_goroutine();
    return builder.choose(
        builder.CreateIsNull(descriptor), [&] { return thread_address(builder, accessor); },
        in_goroutine);
  });
}

}  // namespace

void lower_per_thread_variables(llvm::Module& module) {
  for (llvm::GlobalVariable* variable : thread_locals_of(module)) {
    if (is_per_thread(*variable)) {
      llvm::Function* accessor = make_thread_accessor(*variable);
      replace_address(*variable,
                      [&](runtime_builder& builder) { return thread_address(builder, accessor); });
    } else if (variable->isDeclarationForLinker()) {
      lower_declaration(*variable);
    }
  }
}

}  // namespace weft::plugin
