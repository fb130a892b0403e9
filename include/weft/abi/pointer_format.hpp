// The pointer table, which ends a function's record: the stack slots that it speaks of, and then
// rows that say where the set of places that may hold a live pointer changes. docs/map-format.md
// has the byte layout.
#pragma once

#include <array>
#include <bit>
#include <cstdint>

#include "weft/abi/layout.h"

namespace weft::abi {

inline constexpr std::int64_t word_size = 8;

/// A place is a register or a tracked stack word. They are numbered so that those which change
/// most often are the cheapest to name.
namespace place {
/// Eight general registers that calls clobber, which a row sets with one byte.
inline constexpr unsigned first_scratch = 0;
inline constexpr unsigned scratch_count = 8;
/// Six that calls preserve, likewise.
inline constexpr unsigned first_preserved = 8;
inline constexpr unsigned preserved_count = 6;
/// The places from here on are toggled one at a time.
inline constexpr unsigned first_toggled = 14;
/// There are two banks of 16 general and then 16 vector registers, with the words between them.
inline constexpr unsigned bank_size = 16;
inline constexpr unsigned first_word = 2 * bank_size;
inline constexpr unsigned word_count = 256;
inline constexpr unsigned second_bank = first_word + word_count;
inline constexpr unsigned count = second_bank + 2 * bank_size;

/// The DWARF numbers of the first bank's general registers.
inline constexpr std::array<std::uint8_t, bank_size> general_registers = {
    WEFT_ABI_GENERAL_REGISTERS};
}  // namespace place

/// A row starts with the number `distance << row::kind_bits | kind`.
namespace row {
inline constexpr unsigned kind_bits = 2;
/// The kind's bits: a byte of scratch registers follows, and then a list of changes.
inline constexpr unsigned has_scratch = 1;
inline constexpr unsigned has_changes = 2;

/// A change is a byte, with this bit set in all but the last.
inline constexpr unsigned more = 0x80;
/// Below this it is the preserved registers. From here it toggles a place, counting from
/// `place::first_toggled`.
inline constexpr unsigned toggle = 1U << place::preserved_count;
/// This one is followed by a number to add to it.
inline constexpr unsigned far_toggle = 0x7f;
}  // namespace row

class place_set {
 public:
  [[nodiscard]] constexpr bool has(unsigned place) const { return field(place, 1) != 0; }
  constexpr void add(unsigned place) { set_field(place, 1, 1); }
  constexpr void toggle(unsigned place) { bits_[place / 64] ^= std::uint64_t{1} << place % 64; }

  /// Up to 32 neighbouring places as a mask. They must not straddle a multiple of 64.
  [[nodiscard]] constexpr std::uint32_t field(unsigned first, unsigned count) const {
    return static_cast<std::uint32_t>(bits_[first / 64] >> first % 64 & ones(count));
  }
  constexpr void set_field(unsigned first, unsigned count, std::uint64_t mask) {
    std::uint64_t& bits = bits_[first / 64];
    bits = (bits & ~(ones(count) << first % 64)) | (mask & ones(count)) << first % 64;
  }

  template <typename Visit>
  constexpr void for_each(Visit visit) const {
    for (unsigned index = 0; index < bits_.size(); ++index) {
      for (std::uint64_t rest = bits_[index]; rest != 0; rest &= rest - 1) {
        visit(64 * index + static_cast<unsigned>(std::countr_zero(rest)));
      }
    }
  }

  [[nodiscard]] constexpr unsigned size() const {
    unsigned total = 0;
    for_each([&](unsigned) { ++total; });
    return total;
  }
  [[nodiscard]] constexpr bool empty() const {
    std::uint64_t any = 0;
    for (const std::uint64_t bits : bits_) any |= bits;
    return any == 0;
  }

  constexpr place_set& operator|=(const place_set& other) { return *this = *this | other; }
  constexpr place_set operator|(const place_set& other) const {
    return combine(other, [](auto ours, auto theirs) { return ours | theirs; });
  }
  constexpr place_set operator&(const place_set& other) const {
    return combine(other, [](auto ours, auto theirs) { return ours & theirs; });
  }
  constexpr place_set operator^(const place_set& other) const {
    return combine(other, [](auto ours, auto theirs) { return ours ^ theirs; });
  }
  constexpr place_set operator-(const place_set& other) const {
    return combine(other, [](auto ours, auto theirs) { return ours & ~theirs; });
  }
  constexpr bool operator==(const place_set& other) const { return (*this ^ other).empty(); }

 private:
  static constexpr std::uint64_t ones(unsigned count) { return (std::uint64_t{1} << count) - 1; }

  template <typename Combine>
  [[nodiscard]] constexpr place_set combine(const place_set& other, Combine operation) const {
    place_set result;
    for (unsigned index = 0; index < bits_.size(); ++index) {
      result.bits_[index] = operation(bits_[index], other.bits_[index]);
    }
    return result;
  }

  std::array<std::uint64_t, place::count / 64> bits_{};
};

/// Neighbouring words of a frame. Offsets are in bytes from the frame's top, the stack pointer
/// before the call that made the frame: stack arguments are at and above it, the rest below.
struct stack_slot {
  std::int64_t offset = 0;
  std::uint64_t words = 1;
  /// A tracked slot is one word and the next place in order. Any other is always reported.
  bool tracked = false;

  bool operator==(const stack_slot&) const = default;
};

/// How a frame with over-aligned objects is laid out: having pushed `pushed_bytes`, the function
/// rounds its stack pointer down. The offsets below that point leave out the padding.
struct realignment {
  /// Zero for an ordinary frame.
  std::uint64_t alignment = 0;
  std::uint64_t pushed_bytes = 0;

  bool operator==(const realignment&) const = default;
};

}  // namespace weft::abi
