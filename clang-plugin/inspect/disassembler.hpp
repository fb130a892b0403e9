// Turns a function's bytes into instructions, with the names of what they refer to.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "program.hpp"

namespace weft::inspect {

struct instruction {
  std::uint64_t offset = 0;
  std::string text;
  /// The symbol that it calls or addresses; empty if there is none.
  std::string reference;

  bool falls_through = true;
  bool calls = false;
  /// The offset that it may jump to, if that is fixed and in the same function.
  std::optional<std::uint64_t> branch = std::nullopt;
  /// The most that it lowers the stack pointer by; empty if that is not a constant.
  std::optional<std::int64_t> stack_growth = 0;
  /// How far below the stack pointer its address is.
  std::int64_t reach = 0;
  bool accesses_memory = false;
  bool compares_with_guard = false;
};

/// A byte that starts no instruction comes back as a `.byte` directive.
std::vector<instruction> disassemble(const function& subject);

}  // namespace weft::inspect
