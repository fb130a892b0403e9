// A thread_local of a system header stays with the OS thread, because the header's prebuilt
// library may use it too. Only the front end knows where a variable was declared.
//
// Walking every function body and instantiation would slow each compile, so this listens for first
// uses instead, which precede the code of the function that makes them. Variables outside
// functions can be emitted before any use, so those are also caught as they are declared.

#include <clang/AST/ASTContext.h>
#include <clang/AST/ASTMutationListener.h>
#include <clang/AST/Attr.h>
#include <clang/AST/DeclGroup.h>
#include <clang/Basic/SourceManager.h>
#include <clang/Frontend/CompilerInstance.h>
#include <clang/Lex/HeaderSearch.h>
#include <clang/Lex/Preprocessor.h>

#include "frontend/frontend.hpp"
#include "marks.hpp"

namespace weft::plugin {
namespace {

class system_variable_marker : public clang::ASTConsumer, public clang::ASTMutationListener {
 public:
  explicit system_variable_marker(clang::HeaderSearch& headers) : headers_(headers) {}

  clang::ASTMutationListener* GetASTMutationListener() override { return this; }

  void DeclarationMarkedUsed(const clang::Decl* declaration) override {
    mark_if_from_system_header(*declaration);
  }

  void HandleCXXStaticMemberVarInstantiation(clang::VarDecl* variable) override {
    mark_if_from_system_header(*variable);
  }

  bool HandleTopLevelDecl(clang::DeclGroupRef group) override {
    for (const clang::Decl* declaration : group) mark_outside_functions(*declaration);
    return true;
  }

 private:
  /// Clang counts whatever a system header includes as one too, and CMake's precompiled header
  /// claims to be one. Here it matters only where the header itself was found.
  bool is_in_system_header(const clang::SourceManager& sources, clang::SourceLocation place) const {
    if (!sources.isInSystemHeader(place)) return false;
    const clang::FileID file = sources.getFileID(sources.getExpansionLoc(place));
    const clang::OptionalFileEntryRef entry = sources.getFileEntryRefForID(file);
    // Preprocessed input has only its line markers to go by.
    return !entry || file == sources.getMainFileID() ||
           clang::SrcMgr::isSystem(headers_.getFileDirFlavor(*entry));
  }

  void mark_if_from_system_header(const clang::Decl& declaration) const {
    if (!is_thread_local(declaration)) return;
    clang::ASTContext& context = declaration.getASTContext();
    if (!is_in_system_header(context.getSourceManager(), declaration.getLocation())) return;
    for (clang::Decl* redeclaration : declaration.redecls()) {
      redeclaration->addAttr(
          clang::AnnotateAttr::CreateImplicit(context, mark::per_thread, nullptr, 0));
    }
  }

  void mark_outside_functions(const clang::Decl& declaration) const {
    mark_if_from_system_header(declaration);
    const auto* scope = llvm::dyn_cast<clang::DeclContext>(&declaration);
    if (scope == nullptr || scope->isFunctionOrMethod()) return;
    for (const clang::Decl* member : scope->noload_decls()) mark_outside_functions(*member);
  }

  clang::HeaderSearch& headers_;
};

}  // namespace

std::unique_ptr<clang::ASTConsumer> make_system_variable_marker(clang::CompilerInstance& compiler) {
  return std::make_unique<system_variable_marker>(compiler.getPreprocessor().getHeaderSearchInfo());
}

}  // namespace weft::plugin
