// Lowers the thread_locals that this file defines to per-goroutine storage. It comes after the
// optimiser, which is right to treat their addresses as constant: they never move.
//
// The thread-local itself stays, for plain threads. Foreign code that used it in a goroutine would
// see a second variable, so each kind of sharing is made to fail instead:
//
//   inline and template variables   at link time: the name is taken by a symbol that is not
//                                   thread-local, which a foreign copy clashes with. The runtime
//                                   looks for one in a shared library as the module loads.
//   other exported variables        at run time: foreign C++ calls the variable's initialiser
//                                   before each use, and that name is given to a trap.

#include <llvm/IR/Module.h>
#include <llvm/Transforms/Utils/ModuleUtils.h>

#include "ir/steps.hpp"
#include "ir/thread_locals.hpp"
#include "weft/abi/contract.hpp"

namespace weft::plugin {
namespace {

bool is_defined_by_every_user(const llvm::GlobalVariable& variable) {
  return variable.hasLinkOnceODRLinkage() || variable.hasWeakODRLinkage();
}

bool is_per_goroutine(const llvm::GlobalVariable& variable) {
  return !is_per_thread(variable) && !variable.isDeclarationForLinker();
}

bool is_exported(const llvm::GlobalVariable& variable) {
  return !variable.hasLocalLinkage() && !is_defined_by_every_user(variable);
}

llvm::Constant* private_constant(llvm::GlobalVariable& owner, llvm::Constant* value) {
  auto* constant = new llvm::GlobalVariable(*owner.getParent(), value->getType(), true,
                                            llvm::GlobalValue::PrivateLinkage, value);
  if (is_defined_by_every_user(owner)) constant->setComdat(owner.getComdat());
  return constant;
}

llvm::Constant* name_of(llvm::GlobalVariable& variable) {
  return private_constant(
      variable, llvm::ConstantDataArray::getString(variable.getContext(), variable.getName()));
}

/// Emits an abi::local_descriptor.
llvm::GlobalVariable* describe(llvm::GlobalVariable& variable) {
  llvm::Module& module = *variable.getParent();
  llvm::IRBuilder<> types(module.getContext());
  llvm::Constant* null = llvm::ConstantPointerNull::get(types.getPtrTy());
  llvm::Constant* image = variable.getInitializer();
  llvm::Function* accessor = make_thread_accessor(variable);
  accessor->setComdat(variable.getComdat());
  // The runtime calls it through a pointer, on any stack.
  accessor->addFnAttr(mark::foreign);

  llvm::Constant* fields = llvm::ConstantStruct::getAnon({
      types.getInt64(0),
      types.getInt64(module.getDataLayout().getTypeAllocSize(variable.getValueType())),
      types.getInt64(module.getDataLayout().getPreferredAlign(&variable).value()),
      image->isNullValue() || llvm::isa<llvm::UndefValue>(image)
          ? null
          : private_constant(variable, image),
      accessor,
      is_exported(variable) ? name_of(variable) : null,
  });
  auto* descriptor = new llvm::GlobalVariable(
      module, fields->getType(), false, variable.getLinkage(), fields, descriptor_name(variable));
  descriptor->setVisibility(variable.getVisibility());
  descriptor->setDSOLocal(variable.isDSOLocal());
  descriptor->setComdat(variable.getComdat());
  return descriptor;
}

void trap_foreign_use(llvm::GlobalVariable& variable) {
  llvm::Module& module = *variable.getParent();
  const std::string name = companion_name("_ZTH", variable);
  llvm::GlobalAlias* initialiser = module.getNamedAlias(name);
  if (initialiser != nullptr) initialiser->setName(name + private_suffix);
  if (!is_exported(variable)) return;

  auto* type = llvm::FunctionType::get(llvm::Type::getVoidTy(module.getContext()), false);
  llvm::Function* trap = make_helper(module, name, type);
  trap->setLinkage(llvm::GlobalValue::WeakAnyLinkage);
  trap->setDSOLocal(variable.isDSOLocal());
  trap->setVisibility(variable.getVisibility());
  runtime_builder builder(&trap->getEntryBlock());
  builder.call_runtime(abi::symbol::local_used_by_foreign_code, builder.getVoidTy(),
                       {name_of(variable)});
  if (initialiser != nullptr) builder.CreateCall(type, initialiser);
  builder.CreateRetVoid();
}

void look_for_copies_at_load(llvm::GlobalVariable& variable, llvm::GlobalVariable& descriptor) {
  llvm::Module& module = *variable.getParent();
  llvm::Function* check =
      make_helper(module, variable.getName() + ".weft_check",
                  llvm::FunctionType::get(llvm::Type::getVoidTy(module.getContext()), false));
  check->setComdat(variable.getComdat());
  runtime_builder builder(&check->getEntryBlock());
  builder.call_runtime(abi::symbol::refuse_foreign_copy, builder.getVoidTy(), {name_of(variable)});
  builder.CreateRetVoid();
  constexpr int usual_priority = 65535;
  llvm::appendToGlobalCtors(module, check, usual_priority, &descriptor);
}

void clash_with_foreign_copies(llvm::GlobalVariable& variable, llvm::GlobalVariable& descriptor) {
  const std::string name = variable.getName().str();
  look_for_copies_at_load(variable, descriptor);
  variable.setName(name + ".weft_thread");
  if (variable.hasComdat()) make_group_private(*variable.getParent(), *variable.getComdat());
  // The linker's message names the section, so the section's name gives the remedy.
  descriptor.setSection(".data.weft.mark_it_per_thread_if_foreign_code_uses_it");
  llvm::GlobalAlias::create(llvm::GlobalValue::WeakODRLinkage, name, &descriptor)
      ->setVisibility(llvm::GlobalValue::HiddenVisibility);
}

}  // namespace

void trap_foreign_uses(llvm::Module& module) {
  for (llvm::GlobalVariable* variable : thread_locals_of(module)) {
    if (is_per_goroutine(*variable) && !variable->hasLocalLinkage()) trap_foreign_use(*variable);
  }
}

void lower_goroutine_variables(llvm::Module& module) {
  for (llvm::GlobalVariable* variable : thread_locals_of(module)) {
    if (!is_per_goroutine(*variable)) continue;
    llvm::GlobalVariable* descriptor = describe(*variable);
    replace_address(*variable, [&](runtime_builder& builder) {
      return goroutine_address(builder, *descriptor, variable);
    });
    if (is_defined_by_every_user(*variable)) clash_with_foreign_copies(*variable, *descriptor);
  }
}

}  // namespace weft::plugin
