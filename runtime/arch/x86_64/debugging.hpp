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

/// ThreadSanitizer lets a program map nothing below 0x7a00'0000'0000. This leaves room for the
/// system stacks of 10,000 threads.
inline constexpr std::uintptr_t boundary_under_thread_sanitizer = 0x7a40'0000'0000;

extern "C" const char weft_growth_return[];

/// The return address of the function that this is inlined into, past any growth frame.
[[gnu::always_inline]] inline const void* callers_address() {
  const void* address = __builtin_return_address(0);
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wframe-address"
  return address != weft_growth_return ? address : __builtin_return_address(1);
#pragma GCC diagnostic pop
}

}  // namespace weft::detail
