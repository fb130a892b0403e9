// The runtime's one seam to the CPU. A port provides, in a folder of its own, the inline functions
// of the headers below, the functions declared here, and the routines that abi/contract.hpp
// calls assembly.
#pragma once

#include <ucontext.h>

#include <cstddef>
#include <cstdint>

#ifdef __x86_64__
#include "arch/x86_64/cpu.hpp"
#include "arch/x86_64/debugging.hpp"
#include "arch/x86_64/frames.hpp"
#else
#error "Weft's runtime supports only x86-64"
#endif

namespace weft::detail {

/// What a growth frame knows about the call that it is making room for.
struct growth_frame {
  std::uintptr_t caller_frame_pointer;
  /// Where a profiler that follows frame pointers looks for it.
  std::uintptr_t copy_of_return_address;
  std::uint32_t frame_size;
  std::uint32_t argument_bytes;
  std::uintptr_t return_address;
};

/// Learns what the CPU has to save. Call it before any checkpoint. Names what it lacks, if
/// anything.
const char* probe_cpu();

/// The stack that a checkpoint needs for the registers.
std::size_t saved_registers_size();

std::uintptr_t program_counter_of(const ucontext_t& context);
std::uintptr_t stack_pointer_of(const ucontext_t& context);

/// Makes an interrupted thread pass a checkpoint, on another stack, when its signal handler
/// returns.
void divert_to_checkpoint(ucontext_t& context, std::uintptr_t stack_top);

extern "C" {

/// The contract's checkpoint, for the runtime's own use.
void weft_checkpoint();

/// Calls `function(pointer, number)` on the system stack, where no stack check grows anything.
void* weft_call_on_system_stack(void* pointer, unsigned number, void* (*function)(void*, unsigned));

/// The bottom frame of every goroutine, entered by a context switch. Calls weft_goroutine_main.
void weft_goroutine_entry();

/// The bounds of the runtime's own code.
extern const char weft_text_begin[];
extern const char weft_text_end[];

}  // extern "C"

inline bool is_runtime_code(std::uintptr_t address) {
  return address >= reinterpret_cast<std::uintptr_t>(weft_text_begin) &&
         address < reinterpret_cast<std::uintptr_t>(weft_text_end);
}

}  // namespace weft::detail
