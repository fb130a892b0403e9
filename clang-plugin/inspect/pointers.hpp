// A pointer map in words.
#pragma once

#include <string>
#include <vector>

#include "weft/abi/pointer_table.hpp"

namespace weft::inspect {

/// The general registers and then the vector ones, which go by their 128-bit names.
std::vector<std::string> register_names(const abi::pointer_map& map);

/// The registers and then the slots, such as "rbx xmm0 [-24] [-64..-48]"; empty if there are none.
std::string describe(const abi::pointer_map& map);

}  // namespace weft::inspect
