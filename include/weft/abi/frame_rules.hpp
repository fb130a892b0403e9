// How to get from a frame to its caller's, read from the function's entry in .eh_frame.
//
// The plugin makes every managed function's entry exact at each instruction, and the look-up of a
// map passes through that entry anyway, so the map section does not repeat it. This reads the part
// of DWARF's call frame information that compilers write, and allocates nothing.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>

#include "weft/abi/map_reader.hpp"

#include "weft/abi/layout.h"

namespace weft::abi {

/// Registers go by their DWARF numbers.
struct frame_rules {
  static constexpr unsigned register_count = WEFT_ABI_UNWIND_COLUMNS;

  /// The frame's top, which is the caller's stack pointer, is this register plus this offset.
  std::uint32_t top_register = 0;
  std::int64_t top_offset = 0;
  /// Bit N: the caller's value of register N is at `top + saved_at[N]`. If not, the function has
  /// left the register alone, or need not preserve it.
  std::uint64_t saved = 0;
  std::array<std::int32_t, register_count> saved_at{};
};

/// Runs call frame instructions as far as one offset into the function.
class frame_interpreter {
 public:
  constexpr frame_interpreter(std::uint64_t offset, std::uint64_t code_unit, std::int64_t data_unit)
      : offset_(offset), code_unit_(code_unit), data_unit_(data_unit) {}

  /// False if it meets an instruction that it does not know.
  constexpr bool run(byte_reader program) {
    while (!program.rest().empty() && position_ <= offset_) step(program);
    return program.error() == map_error::none;
  }

  [[nodiscard]] constexpr const frame_rules& rules() const { return rules_; }

 private:
  /// DWARF's DW_CFA_ codes. The last three hold an operand in their low six bits.
  enum code : std::uint8_t {
    nop = 0x00,
    advance_loc1 = 0x02,
    advance_loc2 = 0x03,
    advance_loc4 = 0x04,
    offset_extended = 0x05,
    restore_extended = 0x06,
    same_value = 0x08,
    remember_state = 0x0a,
    restore_state = 0x0b,
    def_cfa = 0x0c,
    def_cfa_register = 0x0d,
    def_cfa_offset = 0x0e,
    offset_extended_sf = 0x11,
    gnu_args_size = 0x2e,
    advance_loc = 0x40,
    offset = 0x80,
    restore = 0xc0,
  };

  constexpr void step(byte_reader& program) {
    const std::uint8_t byte = program.byte();
    const std::uint8_t operand = byte % advance_loc;
    switch (byte < advance_loc ? byte : byte - operand) {
      case nop:
        break;
      case advance_loc:
        position_ += operand * code_unit_;
        break;
      case advance_loc1:
      case advance_loc2:
      case advance_loc4:
        for (unsigned index = 0; index < 1U << (byte - advance_loc1); ++index) {
          position_ += (std::uint64_t{program.byte()} << 8 * index) * code_unit_;
        }
        break;
      case offset:
        save(operand, static_cast<std::int64_t>(program.number()));
        break;
      case offset_extended:
      case offset_extended_sf: {
        const std::uint64_t number = program.number();
        save(number, byte == offset_extended ? static_cast<std::int64_t>(program.number())
                                             : program.signed_number());
        break;
      }
      case restore:
        forget(operand);
        break;
      case restore_extended:
      case same_value:
        forget(program.number());
        break;
      case remember_state:
        if (remembered_) program.fail(map_error::corrupt);
        remembered_ = rules_;
        break;
      case restore_state:
        if (!remembered_) program.fail(map_error::corrupt);
        rules_ = remembered_.value_or(rules_);
        remembered_.reset();
        break;
      case def_cfa:
        rules_.top_register = static_cast<std::uint32_t>(program.number());
        [[fallthrough]];
      case def_cfa_offset:
        rules_.top_offset = static_cast<std::int64_t>(program.number());
        break;
      case def_cfa_register:
        rules_.top_register = static_cast<std::uint32_t>(program.number());
        break;
      case gnu_args_size:
        program.number();
        break;
      default:
        program.fail(map_error::corrupt);
    }
  }

  constexpr void save(std::uint64_t number, std::int64_t units) {
    if (number >= frame_rules::register_count) return;
    rules_.saved |= std::uint64_t{1} << number;
    rules_.saved_at[number] = static_cast<std::int32_t>(units * data_unit_);
  }

  constexpr void forget(std::uint64_t number) {
    if (number < frame_rules::register_count) rules_.saved &= ~(std::uint64_t{1} << number);
  }

  std::uint64_t offset_;
  std::uint64_t code_unit_;
  std::int64_t data_unit_;
  std::uint64_t position_ = 0;
  frame_rules rules_;
  std::optional<frame_rules> remembered_;
};

/// The rules at `offset` bytes into the function whose frame description entry is at `entry`, in a
/// loaded module. For a frame that has made a call, ask about the return address less one. Empty
/// if the entry uses DWARF expressions or nests its states, as no managed function's does.
inline std::optional<frame_rules> read_frame_rules(const std::uint8_t* entry,
                                                   std::uint64_t offset) {
  constexpr std::size_t field = sizeof(std::int32_t);
  const auto contents_of = [](const std::uint8_t* start) {
    const auto length = static_cast<std::uint32_t>(byte_reader({start, field}).signed32());
    return byte_reader({start + field, length});
  };
  byte_reader own = contents_of(entry);
  byte_reader common = contents_of(entry + field - own.signed32());

  common.take(field + 1);  // The identifier and the version.
  if (common.byte() != 'z') return std::nullopt;
  while (common.byte() != 0) {
  }
  const std::uint64_t code_unit = common.number();
  frame_interpreter interpreter(offset, code_unit, common.signed_number());
  common.number();  // The return address's column.
  common.take(common.number());
  own.take(2 * field);  // The function's address and size.
  own.take(own.number());

  if (!interpreter.run(common) || !interpreter.run(own)) return std::nullopt;
  return interpreter.rules();
}

}  // namespace weft::abi
