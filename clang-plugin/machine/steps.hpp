// The work done on machine code, in order.
#pragma once

namespace llvm {
class AsmPrinter;
class MachineFunction;
}  // namespace llvm

namespace weft::plugin {

/// Sends each call that may reach foreign code through a stub. Runs just after instruction
/// selection, when the calls that the back end invents exist and their argument sizes are known.
void route_calls(llvm::MachineFunction& function);
/// After register allocation.
void shorten_indirect_calls(llvm::MachineFunction& function);

/// Adds the stack check and the trailer. Runs last, when the frame is final.
void add_stack_check(llvm::MachineFunction& function);

/// Makes the printer write each function's record into the map section.
void add_map_writer(llvm::AsmPrinter& printer);

/// Writes the stubs, after the last function.
void emit_stubs(llvm::AsmPrinter& printer);

}  // namespace weft::plugin
