#pragma once

#include <optional>

namespace weft::detail {

/// A number from /proc/self/status, given its line's label, such as "Threads".
std::optional<long> own_status(const char* label);

}  // namespace weft::detail
