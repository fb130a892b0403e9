// Where the machine steps join LLVM's code generator.

#include <llvm/CodeGen/AsmPrinter.h>
#include <llvm/CodeGen/GCMetadataPrinter.h>
#include <llvm/CodeGen/MachineFunctionPass.h>
#include <llvm/CodeGen/Passes.h>
#include <llvm/CodeGen/TargetPassConfig.h>
#include <llvm/IR/GCStrategy.h>
#include <llvm/Target/RegisterTargetPassConfigCallback.h>

#include "ir/pointer_steps.hpp"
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

/// The last pass over the IR, after loop strength reduction and the sinking of addresses.
class pointer_pass : public llvm::FunctionPass {
 public:
  static inline char ID = 0;  // NOLINT(readability-identifier-naming): LLVM's name

  pointer_pass() : FunctionPass(ID) {}

  bool runOnFunction(llvm::Function& function) override {
    if (!is_managed(function)) return false;
    // The runtime hands the program's pointers on as they are.
    if (!is_runtime(*function.getParent())) {
      cover_hidden_pointers(function);
      keep_bases_alive(function);
    }
    describe_values(function);
    return true;
  }

  void getAnalysisUsage(llvm::AnalysisUsage& usage) const override { usage.setPreservesCFG(); }
};

using objects_pass = machine_pass<note_frame_objects>;
using check_pass = machine_pass<add_stack_check>;

const llvm::RegisterPass<pointer_pass> pointers("weft-pointers", "Weft pointer keep-alives");
const llvm::RegisterPass<routing_pass> routing("weft-route-calls", "Weft call routing");
const llvm::RegisterPass<objects_pass> objects("weft-frame-objects", "Weft frame objects");
const llvm::RegisterPass<check_pass> checks("weft-stack-checks", "Weft stack checks");

const llvm::RegisterTargetPassConfigCallback placement([](llvm::TargetMachine&,
                                                          llvm::PassManagerBase&,
                                                          llvm::TargetPassConfig* config) {
  // This pass runs at every level, and has no public ID.
  config->insertPass(std::unique_ptr<llvm::Pass>(llvm::createSafeStackPass())->getPassID(),
                     &pointer_pass::ID);
  config->insertPass(&llvm::FinalizeISelID, &routing_pass::ID);
  config->insertPass(&llvm::FinalizeISelID, &objects_pass::ID);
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
