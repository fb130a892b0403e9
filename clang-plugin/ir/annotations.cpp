// Turns the front end's annotations into attributes, and takes them out of the annotation table,
// which would otherwise keep every annotated function alive and count as taking its address.

#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/Constants.h>
#include <llvm/IR/Module.h>

#include <array>

#include "diagnostics.hpp"
#include "ir/steps.hpp"
#include "marks.hpp"

namespace weft::plugin {
namespace {

/// libc calls a replacement for these while it starts a thread, so the runtime cannot afford a
/// goroutine that was preempted with the allocator's lock.
constexpr auto c_allocator_functions = std::to_array<llvm::StringLiteral>(
    {"malloc", "calloc", "realloc", "free", "memalign", "posix_memalign", "aligned_alloc"});

void mark_function(llvm::Function& function, llvm::StringRef annotation) {
  const llvm::StringRef name = annotation.split('.').second;
  if (function.hasFnAttribute(llvm::Attribute::AlwaysInline)) {
    report_error(function, "cannot be both " + name + " and always_inline");
  } else if (function.hasFnAttribute(llvm::Attribute::Naked)) {
    report_error(function, "cannot be both " + name + " and naked");
  } else if (function.isPresplitCoroutine()) {
    report_error(function, "is a coroutine, which cannot be " + name +
                               ": its body runs in pieces, after the call has returned");
  } else {
    // A sanitizer's red zones and calls would not fit in an unchecked frame.
    const bool sanitized = function.hasFnAttribute(llvm::Attribute::SanitizeAddress) ||
                           function.hasFnAttribute(llvm::Attribute::SanitizeThread);
    function.addFnAttr(sanitized ? llvm::StringRef(mark::nopreempt) : annotation);
    // The function keeps its own frame and its own entry in the maps at every -O level.
    function.addFnAttr(llvm::Attribute::NoInline);
  }
}

/// Applies one row of the table; false if it is somebody else's.
bool apply(const llvm::Constant& row) {
  llvm::StringRef annotation;
  if (!llvm::getConstantStringInfo(row.getOperand(1), annotation) ||
      !llvm::is_contained({mark::nosplit, mark::nopreempt, mark::per_thread}, annotation)) {
    return false;
  }
  llvm::Value* subject = row.getOperand(0)->stripPointerCastsAndAliases();
  if (auto* variable = llvm::dyn_cast<llvm::GlobalVariable>(subject)) {
    variable->addAttribute(annotation);
  } else if (auto* function = llvm::dyn_cast<llvm::Function>(subject)) {
    if (!function->isDeclaration()) mark_function(*function, annotation);
  }
  return true;
}

void consume_table(llvm::Module& module) {
  llvm::GlobalVariable* table = module.getNamedGlobal("llvm.global.annotations");
  if (table == nullptr) return;
  llvm::SmallVector<llvm::Constant*> kept;
  for (llvm::Value* row : table->getInitializer()->operand_values()) {
    if (!apply(*llvm::cast<llvm::Constant>(row))) kept.push_back(llvm::cast<llvm::Constant>(row));
  }
  if (kept.empty()) {
    table->eraseFromParent();
  } else {
    table->replaceInitializer(
        llvm::ConstantArray::get(llvm::ArrayType::get(kept[0]->getType(), kept.size()), kept));
  }
  for (const llvm::GlobalValue& global : module.global_values()) global.removeDeadConstantUsers();
}

}  // namespace

void read_annotations(llvm::Module& module) {
  consume_table(module);
  for (const llvm::StringRef name : c_allocator_functions) {
    llvm::Function* function = module.getFunction(name);
    if (function != nullptr && !function->isDeclaration() && function->hasExternalLinkage()) {
      mark_function(*function, mark::nopreempt);
    }
  }
}

}  // namespace weft::plugin
