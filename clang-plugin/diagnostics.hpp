// Errors found after the front end. Clang shows them at the function's line in the user's source.
#pragma once

#include <llvm/ADT/Twine.h>
#include <llvm/Demangle/Demangle.h>
#include <llvm/IR/DiagnosticInfo.h>
#include <llvm/IR/Function.h>

namespace weft::plugin {

/// Reports "weft: 'FUNCTION' PROBLEM".
inline void report_error(const llvm::Function& function, const llvm::Twine& problem) {
  function.getContext().diagnose(llvm::DiagnosticInfoUnsupported(
      function, "weft: '" + llvm::Twine(llvm::demangle(function.getName())) + "' " + problem));
}

}  // namespace weft::plugin
