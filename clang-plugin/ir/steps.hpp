// The IR transformations, in the order in which pipeline.cpp runs them.
#pragma once

namespace llvm {
class Function;
class Module;
}  // namespace llvm

namespace weft::plugin {

// Before optimisation, which would otherwise merge what belongs to an OS thread across calls.

/// Turns the front end's annotations into attributes, and reports those that conflict.
void read_annotations(llvm::Module& module);
/// Gives per-thread and per-goroutine variables their own initialisation and destruction.
void separate_thread_local_lifetimes(llvm::Module& module);
/// Lowers uses of the thread_local variables that are, or may be, the OS thread's.
void lower_per_thread_variables(llvm::Module& module);
/// Takes over the initialiser that foreign code would call before it used a per-goroutine variable.
void trap_foreign_uses(llvm::Module& module);
/// Tells the runtime about library calls that concern it: locks, thread identity, exit.
void adapt_library_calls(llvm::Module& module);

// After optimisation.

/// Lowers the remaining thread_local variables to per-goroutine storage.
void lower_goroutine_variables(llvm::Module& module);
/// Ties, or moves behind the gate, inline assembly that deals with the OS thread.
void adapt_inline_assembly(llvm::Function& function);
/// Keeps the current segment right across alloca, setjmp and va_start.
void track_stack_changes(llvm::Function& function);
/// Counts a nosplit or nopreempt function in and out, so that its callees are covered too.
void hold_preemption(llvm::Function& function);
/// Makes every loop look for a request. For code that is nearly always inside a sanitizer's hooks,
/// where a signal finds no safe point.
void poll_in_loops(llvm::Function& function);
/// Makes calls to inline functions reach a managed copy, whichever copy the linker prefers.
void give_private_names(llvm::Module& module);
/// Binds the runtime's references to itself, and keeps it from sharing inline functions with the
/// program.
void keep_runtime_to_itself(llvm::Module& module);

}  // namespace weft::plugin
