// A frame's registers, and how to recover them from each thing that the runtime saves them in.
#pragma once

#include <ucontext.h>

#include <array>
#include <cstddef>
#include <cstdint>

namespace weft::detail {

/// Sets of general registers, as masks of their DWARF numbers.
namespace register_set {
inline constexpr std::uint32_t all = 0xff7f;
/// rbx, rbp and r12 to r15.
inline constexpr std::uint32_t preserved = 0xf048;
inline constexpr std::uint32_t scratch = all & ~preserved;
/// rdi, rsi, rdx, rcx, r8 and r9.
inline constexpr std::uint32_t arguments = 0x0336;
/// rax and rdx.
inline constexpr std::uint32_t results = 0x0003;
}  // namespace register_set

namespace vector_set {
inline constexpr std::uint32_t all = 0xffff'ffff;
inline constexpr std::uint32_t arguments = 0xff;
inline constexpr std::uint32_t results = 0x03;
}  // namespace vector_set

inline constexpr unsigned dwarf_stack_pointer = 7;
inline constexpr unsigned dwarf_return_address = 16;
inline constexpr unsigned dwarf_first_vector = 17;
inline constexpr std::uintptr_t red_zone_size = 128;

struct cpu_frame {
  /// The next instruction to run.
  std::uintptr_t address = 0;
  /// By DWARF number. The stack pointer is always known.
  std::array<std::uintptr_t, 16> registers{};
  std::uint32_t known = register_set::preserved;
  /// It stands before that instruction, rather than in a call that returns to it.
  bool interrupted = false;
  /// An XSAVE area; null if the vector registers are not known.
  const std::byte* vectors = nullptr;

  [[nodiscard]] std::uintptr_t stack_pointer() const { return registers[dwarf_stack_pointer]; }
};

/// What the gate notes of its caller, just above the top of the system stack.
struct gate_record {
  std::uintptr_t frame;
  std::array<std::uintptr_t, 5> preserved;
  std::array<std::uintptr_t, 6> arguments;
};

/// Describes the frame of its caller, which stays true until that function returns.
extern "C" void weft_capture_frame(cpu_frame* frame);

/// Learns how contexts and vector registers are laid out. Call it before the functions below.
void probe_frames();

cpu_frame frame_of_context(const void* context);
cpu_frame frame_of_signal(const ucontext_t& context);
/// The gate's own frame, with the arguments of its call.
cpu_frame frame_of_gate(const gate_record& record);

/// The places in the runtime's assembly where unwind tables do not tell a walk enough.
enum class landmark : std::uint8_t {
  none,
  /// A checkpoint has saved every register; see `frame_at_checkpoint`.
  checkpoint,
  /// A stack check has failed, and the body has yet to run; see `frame_at_stack_check`.
  stack_check,
  /// A body is running on the next segment, perhaps as a callback.
  growth,
  /// A routine is running behind the light gate.
  light_gate,
  goroutine_entry,
};
landmark landmark_at(std::uintptr_t return_address);

/// The frame that was interrupted or that called the checkpoint.
cpu_frame frame_at_checkpoint(const cpu_frame& saver);
/// The function whose check failed, about to run its body.
cpu_frame frame_at_stack_check(const cpu_frame& growth);

/// The 64-bit lanes of a vector register at its full width. Those not in use are zero.
std::array<std::uintptr_t, 8> lanes_of(const std::byte* vectors, unsigned number);

}  // namespace weft::detail
