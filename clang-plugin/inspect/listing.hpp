// The annotated disassembly that --function prints.
#pragma once

#include <llvm/Support/raw_ostream.h>

#include <span>

#include "program.hpp"

namespace weft::inspect {

/// Prints each instruction beside its safety and its pointer map, under its source line if there
/// is debug information.
void print_listing(llvm::raw_ostream& out, std::span<const function> functions);

}  // namespace weft::inspect
