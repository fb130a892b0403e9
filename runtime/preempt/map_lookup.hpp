#pragma once

#include <cstdint>
#include <optional>

#include "weft/abi/map_reader.hpp"

namespace weft::detail {

struct located_map {
  abi::function_map map;
  /// How far into the function the address is.
  std::uint64_t offset;
};

/// The map of the function that holds this address; empty for foreign code. It takes no lock and
/// does not allocate, so it is safe in a signal handler.
std::optional<located_map> find_map(std::uintptr_t address);

}  // namespace weft::detail
