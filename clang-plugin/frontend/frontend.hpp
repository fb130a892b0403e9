// What the front end's files share.
#pragma once

#include <clang/AST/ASTConsumer.h>
#include <clang/AST/Decl.h>
#include <clang/Basic/Diagnostic.h>

#include <memory>

namespace clang {
class CompilerInstance;
}

namespace weft::plugin {

/// Reports "weft: FORMAT"; stream the arguments into the result.
inline clang::DiagnosticBuilder report_error(clang::DiagnosticsEngine& diagnostics,
                                             clang::SourceLocation location,
                                             llvm::StringRef format) {
  return diagnostics.Report(location, diagnostics.getDiagnosticIDs()->getCustomDiagID(
                                          clang::DiagnosticIDs::Error, "weft: " + format.str()));
}

inline bool is_thread_local(const clang::Decl& declaration) {
  const auto* variable = llvm::dyn_cast<clang::VarDecl>(&declaration);
  return variable != nullptr && variable->getTLSKind() != clang::VarDecl::TLS_None;
}

/// Reports each option under which the plugin's code would be wrong; true if there is none.
bool check_options(clang::CompilerInstance& compiler);

/// Sets the options that loading the plugin implies.
void imply_options(clang::CompilerInstance& compiler);

/// Marks the thread_local variables of system headers as per-thread, ahead of code generation.
std::unique_ptr<clang::ASTConsumer> make_system_variable_marker(clang::CompilerInstance& compiler);

}  // namespace weft::plugin
