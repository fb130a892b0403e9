// What the three thread_local transformations share.
//
// A variable defined here is per-thread if it carries that mark, and otherwise per-goroutine. One
// that is only declared here is whatever its definer made it, which the descriptor's presence
// shows at run time. That way no two files can disagree.
#pragma once

#include <llvm/IR/GlobalVariable.h>

#include <string>

#include "ir/builder.hpp"
#include "marks.hpp"

namespace weft::plugin {

inline bool is_per_thread(const llvm::GlobalVariable& variable) {
  return variable.hasAttribute(mark::per_thread);
}

llvm::SmallVector<llvm::GlobalVariable*> thread_locals_of(llvm::Module& module);

/// The name of a variable's companion under the Itanium ABI: "_ZGV" gives its guard, "_ZTH" its
/// initialiser, and "_ZGR" the start of the names of the temporaries that it keeps alive.
std::string companion_name(llvm::StringRef prefix, const llvm::GlobalVariable& variable);

/// The name of a per-goroutine variable's abi::local_descriptor.
std::string descriptor_name(const llvm::GlobalVariable& variable);

/// Replaces each use of the variable in code by the address that `compute` emits.
void replace_address(llvm::GlobalVariable& variable,
                     llvm::function_ref<llvm::Value*(runtime_builder&)> compute);

/// Makes a foreign function that gives the calling OS thread's copy of the variable.
llvm::Function* make_thread_accessor(llvm::GlobalVariable& variable);

/// Emits the look-up in the goroutine's table. On a plain thread `thread_copy` is used instead, if
/// it is given.
llvm::Value* goroutine_address(runtime_builder& builder, llvm::GlobalVariable& descriptor,
                               llvm::GlobalVariable* thread_copy);

}  // namespace weft::plugin
