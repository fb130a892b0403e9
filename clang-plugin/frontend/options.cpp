// Which compiler options the plugin implies, and which it refuses.

#include <clang/Basic/TargetInfo.h>
#include <clang/Frontend/CompilerInstance.h>

#include "frontend/frontend.hpp"
#include "target/target.hpp"

namespace weft::plugin {

bool check_options(clang::CompilerInstance& compiler) {
  const llvm::Triple& triple = compiler.getTarget().getTriple();
  if (!target::supports(triple)) {
    report_error(compiler.getDiagnostics(), {}, "target '%0' is not supported; Weft needs %1")
        << triple.str() << target::description;
    return false;
  }

  bool accepted = true;
  const auto refuse = [&](bool given, llvm::StringRef option, llvm::StringRef reason) {
    if (!given) return;
    report_error(compiler.getDiagnostics(), {}, "%0 is not supported: %1") << option << reason;
    accepted = false;
  };
  const clang::CodeGenOptions& code = compiler.getCodeGenOpts();
  const clang::LangOptions& language = compiler.getLangOpts();
  constexpr llvm::StringLiteral hidden_calls = "it adds calls that bypass the stack checks";
  constexpr llvm::StringLiteral split_functions = "a function's map needs its code in one piece";

  refuse(code.PrepareForLTO || code.PrepareForThinLTO, "-flto",
         "the linker would generate the code, without stack checks; add -fno-lto for this file");
  refuse(code.EnableSegmentedStacks, "-fsplit-stack", "Weft's own checks use the same guard word");
  refuse(code.InstrumentForProfiling, "-pg", hidden_calls);
  refuse(code.XRayInstrumentFunctions, "-fxray-instrument", hidden_calls);
  refuse(code.SplitMachineFunctions, "-fsplit-machine-functions", split_functions);
  refuse(code.BBSections != "none", "-fbasic-block-sections", split_functions);
  refuse(code.CodeModel == "large" || code.CodeModel == "kernel", "-mcmodel=" + code.CodeModel,
         "calls and maps use 32-bit distances");
  refuse(code.SpeculativeLoadHardening, "-mspeculative-load-hardening", hidden_calls);
  refuse(code.EmulatedTLS, "-femulated-tls", "the runtime's thread state is native thread storage");

  using kind = clang::SanitizerKind;
  const auto refuse_sanitizer = [&](clang::SanitizerMask mask, llvm::StringRef name) {
    refuse(language.Sanitize.hasOneOf(mask), "-fsanitize=" + name.str(),
           "it does not understand goroutine stacks");
  };
  refuse_sanitizer(kind::KernelAddress, "kernel-address");
  refuse_sanitizer(kind::HWAddress, "hwaddress");
  refuse_sanitizer(kind::Memory, "memory");
  refuse_sanitizer(kind::DataFlow, "dataflow");
  refuse_sanitizer(kind::SafeStack, "safe-stack");
  refuse_sanitizer(kind::ShadowCallStack, "shadow-call-stack");
  refuse_sanitizer(kind::KCFI, "kcfi");

  for (const target::refused_feature& feature : target::refused_features()) {
    refuse(llvm::is_contained(compiler.getTargetOpts().Features, feature.name), feature.option,
           hidden_calls);
  }
  return accepted;
}

void imply_options(clang::CompilerInstance& compiler) {
  clang::CodeGenOptions& code = compiler.getCodeGenOpts();
  // A goroutine may spin for ever: the forward-progress rule would delete such a loop.
  code.setFiniteLoops(clang::CodeGenOptions::FiniteLoopsKind::Never);
  // The stubs already bypass the PLT, and routing needs to see whom a call is for.
  code.NoPLT = 0;
  // It would move frames to a stack of the thread's, which a goroutine leaves and no map describes.
  code.setSanitizeAddressUseAfterReturn(llvm::AsanDetectStackUseAfterReturnMode::Never);
}

}  // namespace weft::plugin
