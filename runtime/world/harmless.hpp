#pragma once

#include "stack/position.hpp"

namespace weft::detail {

/// Whether a goroutine that a signal has found in foreign code is in a harmless routine that the
/// program called, and is sure to hold no lock of the allocator's. Safe in a signal handler.
bool holds_no_lock(const position& where);

}  // namespace weft::detail
