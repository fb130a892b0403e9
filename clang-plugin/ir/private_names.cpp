// The linker keeps one copy of an inline function, and that may be a foreign object's, which has
// no stack check. So a managed copy goes into a group of its own under two weak names: the usual
// one, which whoever comes first wins, and a hidden private one, which managed code calls.

#include <llvm/IR/Module.h>

#include "ir/builder.hpp"
#include "ir/steps.hpp"
#include "marks.hpp"
#include "weft/abi/layout.h"

namespace weft::plugin {
namespace {

/// A group that holds a variable must stay shared with foreign code, or there would be two.
bool holds_only_code(const llvm::Comdat& group) {
  return llvm::all_of(group.getUsers(), [](const llvm::GlobalObject* member) {
    return llvm::isa<llvm::Function>(member) || member->hasLocalLinkage();
  });
}

}  // namespace

void give_private_names(llvm::Module& module) {
  llvm::SmallVector<llvm::GlobalValue*> inline_functions;
  for (llvm::GlobalValue& global : module.global_values()) {
    const auto* body = llvm::dyn_cast_or_null<llvm::Function>(global.getAliaseeObject());
    if ((global.hasLinkOnceODRLinkage() || global.hasWeakODRLinkage()) && body != nullptr &&
        is_managed(*body) && body->hasComdat() && holds_only_code(*body->getComdat())) {
      inline_functions.push_back(&global);
    }
  }
  for (llvm::GlobalValue* function : inline_functions) {
    llvm::GlobalObject* body = function->getAliaseeObject();
    make_group_private(module, *body->getComdat());
    auto* alias = llvm::GlobalAlias::create(function->getLinkage(),
                                            function->getName() + private_suffix, body);
    alias->setVisibility(llvm::GlobalValue::HiddenVisibility);
    for (llvm::CallBase* call : calls_of(function)) call->setCalledOperand(alias);
  }
}

void keep_runtime_to_itself(llvm::Module& module) {
  for (llvm::GlobalObject& global : module.global_objects()) {
    const llvm::StringRef name = global.getName();
    const bool ours = name.starts_with("_ZN4weft") || name.starts_with("_ZNK4weft") ||
                      (name.starts_with("weft_") && !name.starts_with(WEFT_ABI_PREFIX));
    if (ours && global.isDeclaration()) global.setVisibility(llvm::GlobalValue::HiddenVisibility);
  }
  for (llvm::Function& function : module) {
    if (function.hasLinkOnceODRLinkage() || function.hasWeakODRLinkage()) {
      function.setLinkage(llvm::GlobalValue::InternalLinkage);
      function.setComdat(nullptr);
    }
  }
}

}  // namespace weft::plugin
