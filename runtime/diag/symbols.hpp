// From addresses to names and source lines. These call malloc.
#pragma once

#include <cstdint>
#include <cstdio>
#include <span>

namespace weft::detail {

inline constexpr int most_printed_frames = 32;

/// Prints a line for each frame and for each function inlined into it. Every address must be
/// inside its instruction.
void print_frames(std::FILE* stream, std::span<void* const> addresses);

/// Writes the readable name of the function around an address, or "?".
void name_function(std::uintptr_t address, std::span<char> name);

}  // namespace weft::detail
