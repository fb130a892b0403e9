// Turns a function's bytes into instructions, with the names of what they refer to.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "program.hpp"
#include "target/inspection.hpp"

namespace weft::inspect {

struct instruction : target::effects {
  std::uint64_t offset = 0;
  std::string text;
  /// The symbol that it calls or addresses; empty if there is none.
  std::string reference;
  /// The offset that it may jump to, if that is fixed and in the same function.
  std::optional<std::uint64_t> branch = std::nullopt;
};

/// A byte that starts no instruction comes back as a `.byte` directive.
std::vector<instruction> disassemble(const function& subject);

}  // namespace weft::inspect
