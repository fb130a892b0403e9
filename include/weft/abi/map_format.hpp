// The map section: what the plugin records about each function that it compiles.
//
// A record is kept alive only by its function, whose last instruction (the trailer) points at it,
// so every linker drops the two together. That also spares the section an index: the linker's own
// sorted table of unwind entries leads from a PC to the end of its function. docs/maps.md has the
// byte layout.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>

namespace weft::abi {

inline constexpr std::string_view map_section_name = ".weft_maps";

/// The first byte of every record. Objects from different releases may share one section.
inline constexpr std::uint8_t map_version = 1;

/// Where a record holds its function's address, as a signed 32-bit distance from that field.
inline constexpr std::size_t map_function_field = 1;

/// The bits of a record's flags.
namespace function_flag {
inline constexpr std::uint64_t stack_check = 1U << 0U;
inline constexpr std::uint64_t nosplit = 1U << 1U;
inline constexpr std::uint64_t nopreempt = 1U << 2U;
/// Part of Weft's runtime, which is never preempted.
inline constexpr std::uint64_t runtime = 1U << 3U;
/// Has an alloca or a variable-length array, which the frame size leaves out.
inline constexpr std::uint64_t dynamic_frame = 1U << 4U;
/// Has an unusual calling convention, such as preserve_most, under which its caller may keep
/// pointers in registers that calls normally clobber.
inline constexpr std::uint64_t preserves_scratch = 1U << 5U;
}  // namespace function_flag

/// Why a goroutine may not be preempted in a range. The values are stored: only append.
enum class unsafe_reason : std::uint8_t {
  nosplit,
  nopreempt,
  runtime,
  stack_check,
  inline_assembly,
  pointer_as_integer,
};

inline constexpr std::array<std::string_view, 6> unsafe_reason_names = {
    "nosplit", "nopreempt", "runtime", "stack check", "inline assembly", "pointer as integer"};

constexpr std::string_view name_of(unsafe_reason reason) {
  return unsafe_reason_names[static_cast<std::size_t>(reason)];
}

/// Byte offsets from the function's start; `end` is exclusive.
struct unsafe_range {
  std::uint64_t begin = 0;
  std::uint64_t end = 0;
  unsafe_reason reason = unsafe_reason::nosplit;
};

}  // namespace weft::abi
