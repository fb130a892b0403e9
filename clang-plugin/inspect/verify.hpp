// --verify: holds the maps against the machine code.
#pragma once

#include <llvm/Support/raw_ostream.h>

#include <span>

#include "program.hpp"

namespace weft::inspect {

/// Prints each mismatch and then a total. True if there was none.
bool verify(llvm::raw_ostream& out, std::span<const function> functions);

}  // namespace weft::inspect
