// What crash reports and debuggers need to know of the CPU.
#pragma once

#include <ucontext.h>

#include <array>
#include <cstdint>

namespace weft::detail {

/// Takes a context that has just made a call back to inside the call instruction.
void undo_call(ucontext_t& context);

struct named_number {
  const char* name;
  std::uint64_t value;
};

/// A parked context's size, and where it keeps each register, by gdb's name for it.
std::array<named_number, 8> layout_of_context();

/// From the thread pointer, in any thread.
std::uintptr_t distance_to_thread_state();

}  // namespace weft::detail
