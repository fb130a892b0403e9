// How the plugin's stages tell each other about a declaration. The front end leaves annotations,
// which the first IR pass turns into attributes of the same name; the machine passes read those.
#pragma once

#include <llvm/ADT/StringRef.h>
#include <llvm/IR/Function.h>
#include <llvm/IR/Module.h>

namespace weft::plugin {

namespace mark {
inline constexpr llvm::StringLiteral nosplit = "weft.nosplit";
inline constexpr llvm::StringLiteral nopreempt = "weft.nopreempt";
inline constexpr llvm::StringLiteral per_thread = "weft.per_thread";
/// A function that the plugin made to be run as foreign code.
inline constexpr llvm::StringLiteral foreign = "weft.foreign";
/// A foreign function that leaves nothing behind in the OS thread.
inline constexpr llvm::StringLiteral harmless = "weft.harmless";
/// A function that must have a stack check, or must not, whatever its frame.
inline constexpr llvm::StringLiteral always_check = "weft.always_check";
inline constexpr llvm::StringLiteral never_check = "weft.never_check";
/// A module flag: the IR passes have run.
inline constexpr llvm::StringLiteral prepared = "weft.prepared";
/// A module flag: this is part of Weft's runtime.
inline constexpr llvm::StringLiteral runtime = "weft.runtime";
/// Metadata on an alloca: its type is the one in the source, and not an optimiser's choice.
inline constexpr llvm::StringLiteral declared_type = "weft.declared_type";
/// Metadata on an alloca: a pointer is stored in it at an offset that may not be a word's.
inline constexpr llvm::StringLiteral unaligned_pointers = "weft.unaligned_pointers";
/// Metadata on an alloca: it is in every map, as if its address were taken.
inline constexpr llvm::StringLiteral always_reported = "weft.always_reported";
/// An integer argument that is never used as a pointer.
inline constexpr llvm::StringLiteral number = "weft.number";
/// The texts of the inline assembly around a span in which a pointer lives only as an integer.
inline constexpr llvm::StringLiteral pointer_hidden = "/*weft.hidden*/";
inline constexpr llvm::StringLiteral pointers_revealed = "/*weft.revealed*/";
}  // namespace mark

/// Managed functions name this garbage collector, because a collector's printer is the one way
/// for a plugin to reach the assembly printer.
inline constexpr llvm::StringLiteral collector_name = "weft";

/// Ends the name by which managed code calls an inline function.
inline constexpr llvm::StringLiteral private_suffix = ".weft";

inline bool is_managed(const llvm::Function& function) {
  return function.hasGC() && function.getGC() == collector_name;
}

inline bool is_runtime(const llvm::Module& module) {
  return module.getModuleFlag(mark::runtime) != nullptr;
}

inline bool holds_preemption(const llvm::Function& function) {
  return function.hasFnAttribute(mark::nosplit) || function.hasFnAttribute(mark::nopreempt);
}

}  // namespace weft::plugin
