// From an address to its function's record, with no index or registration of our own: the loader
// knows the module, the linker's sorted table of unwind entries gives the function's extent, and a
// managed function ends with a pointer to its record. So the maps cost nothing at start-up, and
// come and go with dlopen and dlclose.

#include "world/map_lookup.hpp"

#include <dlfcn.h>

#include <array>
#include <cstring>

#include "weft/abi/layout.h"

namespace weft::detail {
namespace {

constexpr std::size_t cache_line_size = 64;

/// .eh_frame_hdr, in the one encoding that every linker writes.
struct unwind_index {
  static constexpr std::array<std::uint8_t, 4> usual_format = {1, 0x1b, 0x03, 0x3b};

  /// Both are distances from the start of the index.
  struct entry {
    std::int32_t function;
    std::int32_t description;
  };

  std::array<std::uint8_t, 4> format;
  std::int32_t frames;
  std::uint32_t count;

  /// The last entry that starts at or before `distance`, or else the first. Each round compares
  /// with three entries, whose cache misses overlap, and has no branch to mispredict.
  [[nodiscard]] const entry& nearest(std::int64_t distance) const {
    const auto* first = reinterpret_cast<const entry*>(this + 1);
    const auto is_passed = [&](std::size_t index) -> std::size_t {
      return first[index].function <= distance;
    };
    std::size_t left = count;
    for (std::size_t quarter = left / 4; quarter != 0; quarter = left / 4) {
      first += quarter * (is_passed(quarter) + is_passed(2 * quarter) + is_passed(3 * quarter));
      left -= 3 * quarter;
    }
    return first[(left > 1 ? is_passed(1) : 0) + (left > 2 ? is_passed(2) : 0)];
  }
};

/// The start of a frame description entry, as the plugin's code has it.
struct frame_description {
  std::uint32_t length;
  std::uint32_t common_entry;
  std::int32_t function;
  std::uint32_t function_size;
};

template <typename Value>
Value read(std::uintptr_t address) {
  Value value;
  std::memcpy(&value, reinterpret_cast<const void*>(address), sizeof value);
  return value;
}

located_function function_around(const unwind_index& index, std::uintptr_t address) {
  const auto base = reinterpret_cast<std::uintptr_t>(&index);
  if (index.format != unwind_index::usual_format || index.count == 0) return {};
  const unwind_index::entry& nearest = index.nearest(static_cast<std::int64_t>(address - base));
  const std::uintptr_t begin = base + nearest.function;
  const std::uintptr_t place = base + nearest.description;
  const auto description = read<frame_description>(place);
  // If this disagrees, the entry has some other encoding.
  if (place + offsetof(frame_description, function) + description.function != begin) return {};
  return {begin, begin + description.function_size, reinterpret_cast<const std::uint8_t*>(place)};
}

/// Zero if the function does not end with a trailer.
std::uintptr_t record_of(const located_function& function) {
  constexpr auto opcode = std::to_array<std::uint8_t>({WEFT_ABI_TRAILER_OPCODE});
  constexpr std::size_t size = opcode.size() + sizeof(std::int32_t);
  if (function.end - function.begin < size ||
      read<std::remove_const_t<decltype(opcode)>>(function.end - size) != opcode) {
    return 0;
  }
  return function.end + read<std::int32_t>(function.end - sizeof(std::int32_t));
}

}  // namespace

std::optional<located_function> find_function(std::uintptr_t address) {
  dl_find_object object;
  if (_dl_find_object(reinterpret_cast<void*>(address), &object) != 0 ||
      object.dlfo_eh_frame == nullptr) {
    return std::nullopt;
  }
  const located_function function =
      function_around(*static_cast<const unwind_index*>(object.dlfo_eh_frame), address);
  if (address < function.begin || address >= function.end) return std::nullopt;
  return function;
}

std::optional<abi::function_map> map_of(const located_function& function) {
  const std::uintptr_t record = record_of(function);
  if (record == 0) return std::nullopt;

  // The record gives its own length. In a static executable the loader knows no useful bound.
  constexpr std::size_t longest_record = std::size_t{1} << 31U;
  const abi::function_map map =
      abi::read_function_map({reinterpret_cast<const std::uint8_t*>(record), longest_record});
  if (map.error != abi::map_error::none || record + map.function_distance != function.begin) {
    return std::nullopt;
  }
  return map;
}

[[gnu::flatten]] std::optional<located_map> find_map(std::uintptr_t address) {
  // Most functions are short, so this fetches the trailer while the index is being searched.
  __builtin_prefetch(reinterpret_cast<const void*>(address));
  __builtin_prefetch(reinterpret_cast<const void*>(address + cache_line_size));
  const std::optional<located_function> function = find_function(address);
  const std::optional<abi::function_map> map = function ? map_of(*function) : std::nullopt;
  if (!map) return std::nullopt;
  return located_map{*map, address - function->begin};
}

const char* kind_of_hold(std::uintptr_t culprit, bool is_holding) {
  if (const auto found = find_map(culprit)) {
    if (found->map.has(abi::function_flag::nosplit)) return "the nosplit function ";
    if (found->map.has(abi::function_flag::nopreempt)) return "the nopreempt function ";
  }
  return is_holding ? "a no_preempt scope, in " : "";
}

}  // namespace weft::detail
