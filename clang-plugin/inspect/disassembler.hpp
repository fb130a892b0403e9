// Turns a function's bytes into instructions, with the names of what they refer to.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "program.hpp"

namespace weft::inspect {

struct instruction {
  std::uint64_t offset = 0;
  std::string text;
  /// The symbol that it calls or addresses; empty if there is none.
  std::string reference;
};

/// A byte that starts no instruction comes back as a `.byte` directive.
std::vector<instruction> disassemble(const function& subject);

}  // namespace weft::inspect
