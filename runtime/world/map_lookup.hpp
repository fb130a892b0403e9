#pragma once

#include <cstdint>
#include <optional>

#include "weft/abi/map_reader.hpp"

namespace weft::detail {

struct located_function {
  std::uintptr_t begin = 0;
  std::uintptr_t end = 0;
  /// Its entry in .eh_frame.
  const std::uint8_t* description = nullptr;
};

struct located_map {
  abi::function_map map;
  /// How far into the function the address is.
  std::uint64_t offset;
};

/// The map of the function that holds this address; empty for foreign code. It takes no lock and
/// does not allocate, so it is safe in a signal handler.
std::optional<located_map> find_map(std::uintptr_t address);

/// The two halves of that. The first finds any function that has an unwind table.
std::optional<located_function> find_function(std::uintptr_t address);
std::optional<abi::function_map> map_of(const located_function& function);

/// Words to put before the name of a function that has kept a goroutine from stopping.
const char* kind_of_hold(std::uintptr_t culprit, bool is_holding);

}  // namespace weft::detail
