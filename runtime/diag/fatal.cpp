#include "diag/fatal.hpp"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdarg>
#include <cstdio>
#include <cstdlib>

#include "os/system_call.hpp"
#include "weft/detail/support.hpp"

namespace weft::detail {
namespace {

/// One write, and none of stdio's locks, which a stopped goroutine may hold.
[[gnu::format(printf, 1, 0)]] void print_line(const char* format, std::va_list arguments) {
  constexpr std::size_t prefix = 6;
  std::array<char, 512> line{"weft: "};
  const int wanted = std::vsnprintf(&line[prefix], line.size() - prefix, format, arguments);
  const std::size_t length = std::min<std::size_t>(prefix + wanted, line.size() - 1);
  line[length] = '\n';
  system_call(SYS_write, STDERR_FILENO, line.data(), length + 1);
}

}  // namespace

// NOLINTBEGIN(modernize-avoid-variadic-functions): the compiler checks printf formats.

void warn(const char* format, ...) {
  std::va_list arguments;
  va_start(arguments, format);
  print_line(format, arguments);
  va_end(arguments);
}

void fatal(const char* format, ...) {
  std::va_list arguments;
  va_start(arguments, format);
  print_line(format, arguments);
  va_end(arguments);
  // The symboliser may fail in the same way, as when it is malloc that overflows the stack.
  static constinit std::atomic<bool> failed_before{false};
  if (!failed_before.exchange(true)) print_backtrace();
  std::abort();
}

// NOLINTEND(modernize-avoid-variadic-functions)

void fail(const char* message) noexcept { fatal("%s", message); }

}  // namespace weft::detail
