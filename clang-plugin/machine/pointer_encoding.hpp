// The bytes of a pointer table (abi/pointer_format.hpp), but for the distances between rows, which
// only the assembler knows. This needs nothing from LLVM, so tests can run it against the decoder.
#pragma once

#include <cstdint>
#include <span>
#include <string>

#include "weft/abi/pointer_format.hpp"

namespace weft::plugin {

inline void append_number(std::string& bytes, std::uint64_t value) {
  for (; value >= 0x80; value >>= 7U) bytes += static_cast<char>(value | 0x80U);
  bytes += static_cast<char>(value);
}

inline void append_signed_number(std::string& bytes, std::int64_t value) {
  for (; value < -0x40 || value >= 0x40; value >>= 7) bytes += static_cast<char>(value | 0x80);
  bytes += static_cast<char>(value & 0x7f);
}

/// All that comes before the rows. The slots are in order, and `origin` is not above the first.
inline std::string encode_slots(std::span<const abi::stack_slot> slots, std::int64_t origin,
                                abi::realignment realigned) {
  std::string list;
  if (!slots.empty() || origin != 0) append_signed_number(list, -origin);
  for (const abi::stack_slot& slot : slots) {
    append_number(list, 2 * (slot.offset - origin) + (slot.tracked ? 1 : 0));
    if (!slot.tracked) append_number(list, slot.words);
    origin = slot.offset;
  }
  std::string bytes;
  append_number(bytes, 2 * list.size() + (realigned.alignment != 0 ? 1 : 0));
  if (realigned.alignment != 0) {
    append_number(bytes, realigned.alignment);
    append_number(bytes, realigned.pushed_bytes);
  }
  return bytes + list;
}

struct encoded_row {
  /// The low bits of the row's first number.
  unsigned kind = 0;
  /// What follows that number.
  std::string bytes;
};

inline encoded_row encode_row(const abi::place_set& before, const abi::place_set& after) {
  namespace place = abi::place;
  namespace row = abi::row;
  const abi::place_set changed = before ^ after;
  encoded_row result;
  if (changed.field(place::first_scratch, place::scratch_count) != 0) {
    result.kind = row::has_scratch;
    result.bytes += static_cast<char>(after.field(place::first_scratch, place::scratch_count));
  }

  std::size_t last = 0;
  const auto append_change = [&](unsigned change) {
    if ((result.kind & row::has_changes) != 0) {
      result.bytes[last] = static_cast<char>(result.bytes[last] | row::more);
    }
    result.kind |= row::has_changes;
    last = result.bytes.size();
    result.bytes += static_cast<char>(std::min(change, row::far_toggle));
    if (change >= row::far_toggle) append_number(result.bytes, change - row::far_toggle);
  };
  if (changed.field(place::first_preserved, place::preserved_count) != 0) {
    append_change(after.field(place::first_preserved, place::preserved_count));
  }
  changed.for_each([&](unsigned each) {
    if (each >= place::first_toggled) append_change(row::toggle + each - place::first_toggled);
  });
  return result;
}

}  // namespace weft::plugin
