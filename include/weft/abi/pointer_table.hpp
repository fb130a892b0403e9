// The decoder of a function's pointer table. Like map_reader.hpp, it allocates nothing and checks
// every read.
//
//   const pointer_map map = pointer_table(function).at(offset);
//   map.general_registers();                          // bit N is DWARF register N
//   map.for_each_word(top, [](std::uintptr_t address) {});
//
// The frame's top, and the registers of a frame that has made a call, come from frame_rules.hpp.
// A map speaks only of the function's own values: what it keeps for its caller in a preserved
// register, or has saved from one, is in the caller's map.
//
// For a frame that has made a call, ask about the return address less one. That is the map from
// before the call, so it has the stack arguments, and argument registers which by now may have
// been clobbered. Use those of its registers that the callees have preserved.
#pragma once

#include <cstdint>
#include <span>

#include "weft/abi/map_reader.hpp"
#include "weft/abi/pointer_format.hpp"

namespace weft::abi {

/// Where a function may have live pointers at one instruction. It holds no address of a frame, so
/// it may be cached for as long as the function's module is loaded.
struct pointer_map {
  place_set places;
  realignment realigned;
  /// The table's list of slots, still encoded.
  std::span<const std::uint8_t> slots;

  /// Bit N stands for the register with DWARF number N. Bits 16 to 31 are APX's r16 to r31.
  [[nodiscard]] constexpr std::uint32_t general_registers() const {
    std::uint32_t mask = places.field(place::second_bank, place::bank_size) << place::bank_size;
    for (std::uint32_t rest = places.field(0, place::bank_size); rest != 0; rest &= rest - 1) {
      mask |= 1U << place::general_registers[std::countr_zero(rest)];
    }
    return mask;
  }

  /// Bit N stands for every 64-bit lane of vector register N, at its full width.
  [[nodiscard]] constexpr std::uint32_t vector_registers() const {
    return places.field(place::bank_size, place::bank_size) |
           places.field(place::second_bank + place::bank_size, place::bank_size)
               << place::bank_size;
  }

  /// Calls `visit` with every slot of the table, in this map or not, from the lowest up.
  template <typename Visit>
  constexpr map_error for_each_listed_slot(Visit visit) const {
    if (slots.empty()) return map_error::none;
    byte_reader reader(slots);
    std::int64_t offset = -reader.signed_number();
    while (!reader.rest().empty()) {
      const std::uint64_t entry = reader.number();
      const bool tracked = (entry & 1U) != 0;
      const std::uint64_t words = tracked ? 1 : reader.number();
      offset += static_cast<std::int64_t>(entry >> 1U);
      if (offset > INT32_MAX || words > INT32_MAX / word_size) reader.fail(map_error::corrupt);
      if (reader.error() == map_error::none) visit(stack_slot{offset, words, tracked});
    }
    return reader.error() == map_error::none ? map_error::none : map_error::corrupt;
  }

  /// Calls `visit` with each slot that may hold a live pointer.
  template <typename Visit>
  constexpr void for_each_slot(Visit visit) const {
    unsigned next = place::first_word;
    for_each_listed_slot([&](const stack_slot& slot) {
      if (!slot.tracked || (next < place::second_bank && places.has(next))) visit(slot);
      next += slot.tracked ? 1 : 0;
    });
  }

  /// The address of `offset` in the frame whose top is `top`.
  [[nodiscard]] constexpr std::uintptr_t address_of(std::uintptr_t top, std::int64_t offset) const {
    const std::uintptr_t address = top + static_cast<std::uintptr_t>(offset);
    if (realigned.alignment == 0 || -offset <= static_cast<std::int64_t>(realigned.pushed_bytes)) {
      return address;
    }
    return address - ((top - realigned.pushed_bytes) & (realigned.alignment - 1));
  }

  /// Calls `visit` with the address of each such word. It may be unaligned, and may be below the
  /// stack pointer, but is within the function's frame size or among its stack arguments.
  ///
  /// A function with `function_flag::dynamic_frame` has more: its allocas and the stack arguments
  /// of its calls. Those are all the words from its stack pointer up to
  /// `address_of(top, dynamic_area_end())`, across every segment between the two.
  template <typename Visit>
  constexpr void for_each_word(std::uintptr_t top, Visit visit) const {
    for_each_slot([&](const stack_slot& slot) {
      const std::uintptr_t first = address_of(top, slot.offset);
      for (std::uint64_t word = 0; word < slot.words; ++word) visit(first + word * word_size);
    });
  }

  /// In a dynamic frame, the offset at which the fixed part ends and the allocas begin.
  [[nodiscard]] constexpr std::int64_t dynamic_area_end() const {
    return -byte_reader(slots).signed_number();
  }
};

class pointer_table {
 public:
  constexpr explicit pointer_table(const function_map& function)
      : function_size_(function.function_size) {
    // A function that never has a pointer has no table.
    if (function.pointer_table.empty()) return;
    byte_reader reader(function.pointer_table);
    const std::uint64_t heading = reader.number();
    if ((heading & 1U) != 0) {
      first_.realigned.alignment = reader.number();
      first_.realigned.pushed_bytes = reader.number();
      if (!std::has_single_bit(first_.realigned.alignment)) reader.fail(map_error::corrupt);
    }
    first_.slots = reader.take(heading >> 1U);
    rows_ = reader.rest();
    intact_ = reader.error() == map_error::none;
  }

  /// The map of the instruction that covers `offset`. It means something at a safe instruction and
  /// at a call. The time taken is linear in `offset`.
  [[nodiscard]] constexpr pointer_map at(std::uint64_t offset) const {
    pointer_map map = first_;
    byte_reader reader(rows_);
    for (std::uint64_t position = 0; !reader.rest().empty();) {
      const std::uint64_t start = reader.number();
      position += start >> row::kind_bits;
      if (position > offset) break;
      apply_row(start, reader, map.places);
    }
    return map;
  }

  /// Checks the whole table, and calls `visit(begin, end, map)` for ranges that together cover the
  /// function, up to the first malformed row.
  template <typename Visit>
  constexpr map_error for_each_row(Visit visit) const {
    unsigned words = 0;
    const map_error listed =
        first_.for_each_listed_slot([&](const stack_slot& slot) { words += slot.tracked; });
    if (!intact_ || listed != map_error::none || words > place::word_count) {
      return map_error::corrupt;
    }
    place_set unlisted;
    for (; words < place::word_count; ++words) unlisted.add(place::first_word + words);

    pointer_map map = first_;
    byte_reader reader(rows_);
    std::uint64_t begin = 0;
    while (!reader.rest().empty()) {
      const std::uint64_t start = reader.number();
      const std::uint64_t end = begin + (start >> row::kind_bits);
      if (end > function_size_) return map_error::corrupt;
      if (begin != end) visit(begin, end, map);
      begin = end;
      apply_row(start, reader, map.places);
      if (reader.error() != map_error::none || !(map.places & unlisted).empty()) {
        return map_error::corrupt;
      }
    }
    if (begin != function_size_) visit(begin, function_size_, map);
    return map_error::none;
  }

 private:
  static constexpr void apply_row(std::uint64_t start, byte_reader& reader, place_set& places) {
    if ((start & row::has_scratch) != 0) {
      places.set_field(place::first_scratch, place::scratch_count, reader.byte());
    }
    for (bool more = (start & row::has_changes) != 0; more;) {
      const std::uint8_t byte = reader.byte();
      more = (byte & row::more) != 0;
      std::uint64_t change = byte & ~row::more;
      if (change == row::far_toggle) change += reader.number();
      if (change < row::toggle) {
        places.set_field(place::first_preserved, place::preserved_count, change);
      } else if (change - row::toggle < place::count - place::first_toggled) {
        places.toggle(static_cast<unsigned>(change - row::toggle) + place::first_toggled);
      } else {
        reader.fail(map_error::corrupt);
      }
    }
  }

  std::uint64_t function_size_;
  /// The map before the first row: no place, and so only the slots that are always reported.
  pointer_map first_;
  std::span<const std::uint8_t> rows_;
  bool intact_ = true;
};

}  // namespace weft::abi
