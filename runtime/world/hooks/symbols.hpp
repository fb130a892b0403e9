// From addresses to names and source lines. Nothing here calls malloc, whose lock a thread that has
// crashed or been stopped may hold.
#pragma once

#include <array>
#include <cstdint>
#include <span>

namespace weft::detail {

class text;

/// The innermost frames of a stack, without the runtime's. Each address is inside its instruction.
struct call_stack {
  /// False if there is no room for it.
  bool add(std::uintptr_t address) {
    is_cut_short = size == addresses.size();
    if (!is_cut_short) addresses[size++] = address;
    return !is_cut_short;
  }

  [[nodiscard]] std::span<const std::uintptr_t> frames() const { return {addresses.data(), size}; }

  std::array<std::uintptr_t, 48> addresses;
  std::size_t size = 0;
  bool is_cut_short = false;
};

/// Adds the caller's frames, beginning with the one that a signal interrupted at `first`, if given.
void add_own_frames(call_stack& stack, std::uintptr_t first = 0);

/// Prints a line for each frame and for each function inlined into it.
void print_frames(text& output, const call_stack& stack);

/// Prints a line that says where in the program a goroutine was started.
void print_spawn_site(text& output, const void* return_address);

/// Prints the function around an address, not one inlined into it, with its file and line.
void print_function_at(text& output, std::uintptr_t address);

/// Writes the readable name of the function around an address, or "?".
void name_function(std::uintptr_t address, std::span<char> name);

}  // namespace weft::detail
