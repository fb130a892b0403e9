// The reports that need only the maps, not the machine code.
#pragma once

#include <llvm/Support/raw_ostream.h>

#include <cstdint>
#include <span>
#include <string>

#include "program.hpp"

namespace weft::inspect {

/// One line a function.
void print_table(llvm::raw_ostream& out, std::span<const function> functions);
void print_json(llvm::raw_ostream& out, std::span<const function> functions);
void print_statistics(llvm::raw_ostream& out, std::span<const function> functions);
/// Says whether a goroutine may be preempted at `pc` and where its pointers are, given the
/// functions that contain it.
void print_verdict(llvm::raw_ostream& out, std::span<const function> functions, std::uint64_t pc);

/// The function's name, with its attributes and its archive member.
std::string title_of(const function& subject);
/// The frame's size, with a plus sign if the function allocates more as it runs.
std::string frame_of(const function& subject);

}  // namespace weft::inspect
