// The few instructions that C++ has no words for.
#pragma once

#include <cstdint>

#include "weft/abi/layout.h"

namespace weft::detail {

/// The calling thread's thread state. The compiler would compute a thread-local's address once in
/// a function, and a context switch in between can change the thread.
[[gnu::always_inline]] inline void* thread_state_address() {
  void* address = nullptr;
  asm volatile("movq %%fs:0, %0\n\taddq " WEFT_ABI_PREFIX "thread@GOTTPOFF(%%rip), %0"
               : "=r"(address));
  return address;
}

/// The calling thread's guard word.
[[gnu::always_inline]] inline std::uintptr_t* guard_address() {
  std::uintptr_t base = 0;
  asm volatile("movq %%fs:0, %0" : "=r"(base));
  return reinterpret_cast<std::uintptr_t*>(base + WEFT_ABI_GUARD_OFFSET);
}

[[gnu::always_inline]] inline void set_guard(std::uintptr_t value) {
  asm volatile("movq %0, %%fs:%c1" : : "r"(value), "i"(WEFT_ABI_GUARD_OFFSET) : "memory");
}

[[gnu::always_inline]] inline std::uintptr_t stack_pointer() {
  std::uintptr_t value = 0;
  asm volatile("movq %%rsp, %0" : "=r"(value));
  return value;
}

/// Tells the CPU that this is a spin loop.
inline void relax_cpu() { __builtin_ia32_pause(); }

/// The rounding modes and exception masks.
struct floating_point_control {
  std::uint32_t sse = 0;
  std::uint16_t x87 = 0;

  static floating_point_control current() {
    floating_point_control control;
    asm volatile("stmxcsr %0\n\tfnstcw %1" : "=m"(control.sse), "=m"(control.x87));
    return control;
  }

  void install() const {
    // Loading is far slower than looking.
    const floating_point_control now = current();
    if (now.sse != sse) asm volatile("ldmxcsr %0" : : "m"(sse));
    if (now.x87 != x87) asm volatile("fnclex\n\tfldcw %0" : : "m"(x87));
  }
};

/// The floating-point exception flags that a context switch leaves behind: those of the x87.
class stray_exception_flags {
 public:
  /// Clears them, since the next goroutine may have unmasked one.
  [[gnu::always_inline]] static stray_exception_flags take() {
    stray_exception_flags taken;
    asm volatile("fnstsw %0" : "=a"(taken.flags_));
    taken.flags_ &= 0x3fU;
    if (taken.flags_ != 0) asm volatile("fnclex");
    return taken;
  }

  [[nodiscard]] bool any() const { return flags_ != 0; }

  [[gnu::always_inline]] void restore() const {
    if (flags_ != 0) raise(flags_);
  }

 private:
  [[gnu::noinline]] static void raise(std::uint16_t flags) {
    struct {
      std::uint32_t control, status, rest[5];
    } environment{};
    asm volatile("fnstenv %0" : "=m"(environment));
    environment.status |= flags;
    asm volatile("fldenv %0" : : "m"(environment));
  }

  std::uint16_t flags_ = 0;
};

/// Gives the kernel's result, which is -errno on failure. Unlike libc's wrappers, this needs no
/// stack and leaves errno and the vector registers alone.
[[gnu::always_inline]] inline long raw_system_call(long number, long first, long second, long third,
                                                   long fourth, long fifth, long sixth) {
  register long r10 asm("r10") = fourth;
  register long r8 asm("r8") = fifth;
  register long r9 asm("r9") = sixth;
  asm volatile("syscall"
               : "+a"(number)
               : "D"(first), "S"(second), "d"(third), "r"(r10), "r"(r8), "r"(r9)
               : "rcx", "r11", "memory");
  return number;
}

/// The frame pointer's number in unwind tables.
inline constexpr int dwarf_frame_pointer = 6;

/// What a context switch and the call that makes it may put below the stack pointer.
inline constexpr std::uintptr_t context_switch_bytes = 256;

}  // namespace weft::detail
