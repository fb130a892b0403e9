#pragma once

namespace weft::detail {

/// Writes the goroutine dump, and lets the program go on. Not for a signal handler.
void write_dump(int descriptor);

}  // namespace weft::detail
