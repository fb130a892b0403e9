// [[nosplit]], [[weft::nopreempt]] and [[weft::per_thread]]. Each becomes an annotation, which
// Clang carries to redeclarations and template instantiations and on into the IR.

#include <clang/AST/ASTContext.h>
#include <clang/AST/Attr.h>
#include <clang/Basic/ParsedAttrInfo.h>
#include <clang/Sema/ParsedAttr.h>
#include <clang/Sema/Sema.h>

#include <array>

#include "frontend/frontend.hpp"
#include "marks.hpp"

namespace weft::plugin {
namespace {

/// The spellings of one attribute: [[name]], [[weft::name]] and __attribute__((name)).
class attribute : public clang::ParsedAttrInfo {
 public:
  attribute(const char* name, const char* scoped_name, llvm::StringLiteral annotation)
      : spellings_{{{clang::ParsedAttr::AS_CXX11, name},
                    {clang::ParsedAttr::AS_CXX11, scoped_name},
                    {clang::ParsedAttr::AS_C23, name},
                    {clang::ParsedAttr::AS_C23, scoped_name},
                    {clang::ParsedAttr::AS_GNU, name}}},
        annotation_(annotation) {
    Spellings = spellings_;
  }

  bool diagAppertainsToStmt(clang::Sema& sema, const clang::ParsedAttr& parsed,
                            const clang::Stmt* /*statement*/) const override {
    report_error(sema.getDiagnostics(), parsed.getLoc(), "%0 cannot be applied to a statement")
        << parsed;
    return false;
  }

 protected:
  void annotate(clang::Decl& declaration, const clang::ParsedAttr& parsed) const {
    declaration.addAttr(clang::AnnotateAttr::Create(declaration.getASTContext(), annotation_,
                                                    nullptr, 0, parsed.getRange()));
  }

 private:
  std::array<Spelling, 5> spellings_;
  llvm::StringLiteral annotation_;
};

class function_attribute : public attribute {
 public:
  using attribute::attribute;

  bool diagAppertainsToDecl(clang::Sema& sema, const clang::ParsedAttr& parsed,
                            const clang::Decl* declaration) const override {
    if (llvm::isa<clang::FunctionDecl>(declaration)) return true;
    report_error(sema.getDiagnostics(), parsed.getLoc(), "%0 applies only to functions") << parsed;
    return false;
  }

  AttrHandling handleDeclAttribute(clang::Sema& /*sema*/, clang::Decl* declaration,
                                   const clang::ParsedAttr& parsed) const override {
    annotate(*declaration, parsed);
    return AttributeApplied;
  }
};

struct nosplit_attribute : function_attribute {
  nosplit_attribute() : function_attribute("nosplit", "weft::nosplit", mark::nosplit) {}
};

struct nopreempt_attribute : function_attribute {
  nopreempt_attribute() : function_attribute("nopreempt", "weft::nopreempt", mark::nopreempt) {}
};

struct per_thread_attribute : attribute {
  per_thread_attribute() : attribute("per_thread", "weft::per_thread", mark::per_thread) {}

  bool diagAppertainsToDecl(clang::Sema& sema, const clang::ParsedAttr& parsed,
                            const clang::Decl* declaration) const override {
    if (is_thread_local(*declaration)) return true;
    report_error(sema.getDiagnostics(), parsed.getLoc(),
                 "%0 applies only to thread_local variables")
        << parsed;
    return false;
  }

  AttrHandling handleDeclAttribute(clang::Sema& /*sema*/, clang::Decl* declaration,
                                   const clang::ParsedAttr& parsed) const override {
    annotate(*declaration, parsed);
    return AttributeApplied;
  }
};

const clang::ParsedAttrInfoRegistry::Add<nosplit_attribute> nosplit("nosplit", "");
const clang::ParsedAttrInfoRegistry::Add<nopreempt_attribute> nopreempt("nopreempt", "");
const clang::ParsedAttrInfoRegistry::Add<per_thread_attribute> per_thread("per_thread", "");

}  // namespace
}  // namespace weft::plugin
