// The one decoder of the map section, shared by the runtime and weft-maps.
//
// It runs in a signal handler and on files from anywhere, so it neither allocates nor throws, and
// it checks every read against the bytes that it was given.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>

#include "weft/abi/map_format.hpp"

namespace weft::abi {

enum class map_error : std::uint8_t { none, other_version, truncated, corrupt };

/// Reads numbers from a run of bytes. After the first failure every read gives zero.
class byte_reader {
 public:
  constexpr explicit byte_reader(std::span<const std::uint8_t> bytes) : bytes_(bytes) {}

  constexpr std::span<const std::uint8_t> take(std::uint64_t count) {
    if (count > bytes_.size()) {
      fail(map_error::truncated);
      return {};
    }
    const auto taken = bytes_.first(count);
    bytes_ = bytes_.subspan(count);
    return taken;
  }

  constexpr std::uint8_t byte() {
    const auto taken = take(1);
    return taken.empty() ? 0 : taken[0];
  }

  constexpr std::int32_t signed32() {
    std::uint32_t value = 0;
    for (unsigned shift = 0; shift < 32; shift += 8) value |= std::uint32_t{byte()} << shift;
    return static_cast<std::int32_t>(value);
  }

  /// An unsigned LEB128 number. Nothing in a record reaches 2^35, so sums cannot overflow.
  [[gnu::always_inline]] constexpr std::uint64_t number() {
    const std::uint8_t first = byte();
    if (first < 0x80U) [[likely]] {
      return first;
    }
    std::uint64_t value = first & 0x7fU;
    for (unsigned shift = 7; shift < 35; shift += 7) {
      const std::uint8_t next = byte();
      value |= std::uint64_t{next & 0x7fU} << shift;
      if ((next & 0x80U) == 0) return value;
    }
    fail(map_error::corrupt);
    return 0;
  }

  /// A signed LEB128 number.
  constexpr std::int64_t signed_number() {
    const std::size_t before = bytes_.size();
    const auto value = static_cast<std::int64_t>(number());
    if (error_ != map_error::none) return 0;
    const std::int64_t sign = std::int64_t{1} << (7 * (before - bytes_.size()) - 1);
    return (value ^ sign) - sign;
  }

  constexpr void fail(map_error error) {
    if (error_ == map_error::none) error_ = error;
    bytes_ = {};
  }

  [[nodiscard]] constexpr std::span<const std::uint8_t> rest() const { return bytes_; }
  [[nodiscard]] constexpr map_error error() const { return error_; }

 private:
  std::span<const std::uint8_t> bytes_;
  map_error error_ = map_error::none;
};

/// One function's record. Only `error` and `version` mean anything unless `error` is `none`.
struct function_map {
  map_error error = map_error::none;
  std::uint8_t version = 0;
  /// The record's own length; the next record follows at once.
  std::size_t record_size = 0;
  /// The function's address, less the record's.
  std::int64_t function_distance = 0;
  std::uint64_t function_size = 0;
  std::uint64_t flags = 0;
  /// The most stack that the function itself uses, return address and red zone included.
  std::uint64_t frame_size = 0;
  std::span<const std::uint8_t> unsafe_table;
  /// Not looked at here, so that the signal handler does not pay for it. See pointer_table.hpp.
  std::span<const std::uint8_t> pointer_table;

  [[nodiscard]] constexpr bool has(std::uint64_t flag) const { return (flags & flag) != 0; }

  /// Calls `visit` with each unsafe range, in address order, up to the first malformed one.
  template <typename Visit>
  constexpr map_error for_each_unsafe_range(Visit visit) const {
    byte_reader reader(unsafe_table);
    std::uint64_t position = 0;
    while (!reader.rest().empty()) {
      const std::uint64_t begin = position + reader.number();
      position = begin + reader.number();
      const std::uint8_t reason = reader.byte();
      if (reader.error() != map_error::none || position > function_size ||
          reason >= unsafe_reason_names.size()) {
        return map_error::corrupt;
      }
      // Inline assembly may turn out to hold no instruction.
      if (begin != position) visit(unsafe_range{begin, position, unsafe_reason{reason}});
    }
    return map_error::none;
  }

  /// Why the instruction `offset` bytes into the function is unsafe; empty if it is safe.
  [[nodiscard]] constexpr std::optional<unsafe_reason> unsafe_at(std::uint64_t offset) const {
    std::optional<unsafe_reason> found;
    for_each_unsafe_range([&](const unsafe_range& range) {
      if (range.begin <= offset && offset < range.end) found = range.reason;
    });
    return found;
  }
};

/// Decodes and checks the record at the start of `bytes`.
constexpr function_map read_function_map(std::span<const std::uint8_t> bytes) {
  function_map map;
  byte_reader outer(bytes);
  map.version = outer.byte();
  if (map.version != map_version) outer.fail(map_error::other_version);
  map.function_distance = std::int64_t{map_function_field} + outer.signed32();
  byte_reader body(outer.take(outer.number()));
  map.error = outer.error();
  if (map.error != map_error::none) return map;
  map.record_size = bytes.size() - outer.rest().size();

  map.function_size = body.number();
  map.flags = body.number();
  map.frame_size = body.number();
  map.unsafe_table = body.take(body.number());
  map.pointer_table = body.rest();
  map.error = body.error() != map_error::none
                  ? map_error::corrupt
                  : map.for_each_unsafe_range([](const unsafe_range&) {});
  return map;
}

}  // namespace weft::abi
