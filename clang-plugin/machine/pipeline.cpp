// Where the machine steps join LLVM's code generator.

#include <llvm/CodeGen/AsmPrinter.h>
#include <llvm/CodeGen/GCMetadataPrinter.h>
#include <llvm/CodeGen/MachineFunctionPass.h>
#include <llvm/CodeGen/Passes.h>
#include <llvm/CodeGen/TargetPassConfig.h>
#include <llvm/IR/GCStrategy.h>
#include <llvm/Target/RegisterTargetPassConfigCallback.h>

#include "machine/module_state.hpp"
#include "machine/steps.hpp"
#include "marks.hpp"

namespace weft::plugin {
namespace {

template <void (*Step)(llvm::MachineFunction&)>
class machine_pass : public llvm::MachineFunctionPass {
 public:
  static inline char ID = 0;  // NOLINT(readability-identifier-naming): LLVM's name

  machine_pass() : MachineFunctionPass(ID) {}

 protected:
  bool runOnMachineFunction(llvm::MachineFunction& function) override {
    if (!is_managed(function.getFunction())) return false;
    Step(function);
    return true;
  }
};

class routing_pass : public machine_pass<route_calls> {
 public:
  bool doInitialization(llvm::Module& module) override {
    // Clang runs no front-end plugin when its input is IR, and the code would go out unchecked.
    if (module.getModuleFlag(mark::prepared) == nullptr) {
      module.getContext().emitError(
          "weft: the plugin did not see this file's source, so it cannot add stack checks; "
          "-save-temps, -fembed-bitcode and IR input are not supported");
    }
    return false;
  }
};

using check_pass = machine_pass<add_stack_check>;

const llvm::RegisterPass<routing_pass> routing("weft-route-calls", "Weft call routing");
const llvm::RegisterPass<check_pass> checks("weft-stack-checks", "Weft stack checks");

const llvm::RegisterTargetPassConfigCallback placement([](llvm::TargetMachine&,
                                                          llvm::PassManagerBase&,
                                                          llvm::TargetPassConfig* config) {
  config->insertPass(&llvm::FinalizeISelID, &routing_pass::ID);
  config->insertPass(&llvm::UnpackMachineBundlesID, &check_pass::ID);
});

struct collector : llvm::GCStrategy {
  collector() { UsesMetadata = true; }
};

struct collector_printer : llvm::GCMetadataPrinter {
  void beginAssembly(llvm::Module& /*module*/, llvm::GCModuleInfo& /*info*/,
                     llvm::AsmPrinter& printer) override {
    current_module_state() = {};
    add_map_writer(printer);
  }
};

const llvm::GCRegistry::Add<collector> collector_registration(collector_name, "");
const llvm::GCMetadataPrinterRegistry::Add<collector_printer> printer_registration(collector_name,
                                                                                   "");

}  // namespace
}  // namespace weft::plugin
