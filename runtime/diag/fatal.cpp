#include "os/hooks/fatal.hpp"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdarg>
#include <cstdio>
#include <cstdlib>

#include "diag/last_words.hpp"
#include "os/system_call.hpp"
#include "weft/detail/support.hpp"

namespace weft::detail {

using line_buffer = std::array<char, 512>;

// NOLINTBEGIN(modernize-avoid-variadic-functions): the compiler checks printf formats.

/// One write, and none of stdio's locks, which a stopped goroutine may hold.
void warn(const char* format, ...) {
  constexpr std::size_t prefix = 6;
  line_buffer line{"weft: "};
  std::va_list arguments;
  va_start(arguments, format);
  const int wanted = std::vsnprintf(&line[prefix], line.size() - prefix, format, arguments);
  va_end(arguments);
  const std::size_t length = std::min<std::size_t>(prefix + wanted, line.size() - 1);
  line[length] = '\n';
  system_call(SYS_write, STDERR_FILENO, line.data(), length + 1);
}

void fatal(const char* format, ...) {
  line_buffer message{};
  std::va_list arguments;
  va_start(arguments, format);
  std::vsnprintf(message.data(), message.size(), format, arguments);
  va_end(arguments);
  say_last_words({message.data()});
  std::abort();
}

// NOLINTEND(modernize-avoid-variadic-functions)

void fail(const char* message) noexcept { fatal("%s", message); }

}  // namespace weft::detail
