#pragma once

#include <cstddef>

#include "weft/wait_group.hpp"

namespace weft::detail {

/// wait_group::add for the runtime, which must not call its own entry points.
void add_to_group(wait_group& group, std::ptrdiff_t change);

}  // namespace weft::detail
