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

#include "frontend/frontend.hpp"
#include "marks.hpp"

namespace weft::plugin {
namespace {

void mark_if_from_system_header(const clang::Decl& declaration) {
  if (!is_thread_local(declaration)) return;
  clang::ASTContext& context = declaration.getASTContext();
  if (!context.getSourceManager().isInSystemHeader(declaration.getLocation())) return;
  for (clang::Decl* redeclaration : declaration.redecls()) {
    redeclaration->addAttr(
        clang::AnnotateAttr::CreateImplicit(context, mark::per_thread, nullptr, 0));
  }
}

void mark_outside_functions(const clang::Decl& declaration) {
  mark_if_from_system_header(declaration);
  const auto* scope = llvm::dyn_cast<clang::DeclContext>(&declaration);
  if (scope == nullptr || scope->isFunctionOrMethod()) return;
  for (const clang::Decl* member : scope->noload_decls()) mark_outside_functions(*member);
}

class system_variable_marker : public clang::ASTConsumer, public clang::ASTMutationListener {
 public:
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
};

}  // namespace

std::unique_ptr<clang::ASTConsumer> make_system_variable_marker() {
  return std::make_unique<system_variable_marker>();
}

}  // namespace weft::plugin
