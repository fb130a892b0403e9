// The plugin's one seam to the CPU. A port implements these in a folder of its own.
#pragma once

#include <llvm/ADT/ArrayRef.h>
#include <llvm/ADT/StringRef.h>

#include <cstdint>
#include <string>
#include <string_view>

#include "route.hpp"

namespace llvm {
class Function;
class Instruction;
class IRBuilderBase;
class MachineFunction;
class MachineInstr;
class MCSymbol;
class Triple;
class Value;
}  // namespace llvm

namespace weft::plugin::target {

// For the front end.

bool supports(const llvm::Triple& triple);
/// What `supports` accepts, in words.
extern const llvm::StringRef description;

/// A target feature that hides calls from routing, and the option that turns it on.
struct refused_feature {
  llvm::StringRef name;
  llvm::StringRef option;
};
llvm::ArrayRef<refused_feature> refused_features();

// For the IR passes.

/// A pointer to a field of the thread state. Each access through it finds the thread anew, so it
/// stays right when the goroutine moves to another thread.
llvm::Value* thread_field(llvm::IRBuilderBase& builder, unsigned offset);
/// The same for the guard word.
llvm::Value* guard_word(llvm::IRBuilderBase& builder);

/// Makes a `va_list` that was just started read the caller's own stack arguments, if a growth
/// frame stands between. `growth_return` is the return address that shows one.
void point_at_original_arguments(llvm::IRBuilderBase& builder, llvm::Value* list,
                                 llvm::Value* growth_return);

/// What a piece of inline assembly may do, judged from its text.
struct assembly_traits {
  /// It has no instruction boundary inside it.
  bool indivisible = false;
  /// It calls a function or the kernel.
  bool calls_out = false;
  bool reads_thread_pointer = false;
  /// It may write below the frame.
  bool uses_stack = false;
  bool raises_stray_flags = false;
};
assembly_traits inspect_assembly(llvm::StringRef text);

/// Whether it may raise a floating-point exception flag that a context switch does not save.
bool raises_stray_flags(const llvm::Instruction& instruction);

// For the machine passes.

/// Why this function's calling convention cannot be carried to another stack; empty if it can.
llvm::StringRef unsupported_convention(const llvm::Function& function);

/// The stack that a function uses above and below its stack pointer at entry.
struct frame {
  std::uint64_t size = 0;
  std::uint64_t argument_bytes = 0;
};
/// The stack arguments of a function, known once instructions have been selected.
std::uint64_t incoming_argument_bytes(const llvm::MachineFunction& function);
/// The whole frame, known once it has been laid out.
frame measure_frame(const llvm::MachineFunction& function);

/// Whether this is a call or tail call whose first operand is its target.
bool is_routable_call(const llvm::MachineInstr& instruction);
/// Whether a call passes an argument in a register that the stubs use.
bool uses_stub_registers(const llvm::MachineInstr& call);
/// Makes a direct or indirect call go to `stub` instead, before register allocation.
void redirect_call(llvm::MachineInstr& call, const char* stub);
/// Lets an indirect call, once registers are allocated, pass by its stub if the target is managed.
void add_short_cut(llvm::MachineInstr& call);
/// The assembly text of a stub's body.
std::string stub_body(const stub& stub);
/// The assembly dialect of that text.
inline constexpr unsigned stub_dialect = 0;

/// Starts the function with the marker alone.
void insert_marker(llvm::MachineFunction& function);
/// Starts the function with a stack check whose slow path jumps to `grow`, or to `grow_sized` if
/// that must be told about the frame. A small frame's check is its own marker.
void insert_stack_check(llvm::MachineFunction& function, frame frame, bool needs_marker,
                        std::string_view grow, std::string_view grow_sized);
/// Ends the function with the instruction that points at its record.
void append_trailer(llvm::MachineFunction& function, llvm::MCSymbol* record);
/// Whether `insert_stack_check` added this instruction.
bool is_check_instruction(const llvm::MachineInstr& instruction);

}  // namespace weft::plugin::target
