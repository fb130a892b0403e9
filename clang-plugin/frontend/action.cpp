// The plugin's way in: Clang runs this action before its own whenever -fplugin names the library.

#include <clang/Frontend/CompilerInstance.h>
#include <clang/Frontend/FrontendPluginRegistry.h>

#include "frontend/frontend.hpp"
#include "ir/pipeline.hpp"

namespace weft::plugin {
namespace {

class action : public clang::PluginASTAction {
 public:
  ActionType getActionType() override { return AddBeforeMainAction; }

  bool ParseArgs(const clang::CompilerInstance& compiler,
                 const std::vector<std::string>& arguments) override {
    for (const std::string& argument : arguments) {
      if (argument == "runtime") {
        kind_ = code_kind::runtime;
      } else if (!argument.starts_with("identity=")) {  // Only there for build caches to see.
        report_error(compiler.getDiagnostics(), {}, "unknown plugin argument '%0'") << argument;
      }
    }
    return true;
  }

  std::unique_ptr<clang::ASTConsumer> CreateASTConsumer(clang::CompilerInstance& compiler,
                                                        llvm::StringRef /*file*/) override {
    if (check_options(compiler)) {
      imply_options(compiler);
      compiler.getCodeGenOpts().PassBuilderCallbacks.emplace_back(
          [kind = kind_](llvm::PassBuilder& builder) { add_ir_passes(builder, kind); });
    }
    return make_system_variable_marker(compiler);
  }

 private:
  code_kind kind_ = code_kind::managed;
};

const clang::FrontendPluginRegistry::Add<action> registration("weft", "preemptive goroutines");

}  // namespace
}  // namespace weft::plugin
