#include "diag/text.hpp"

#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdarg>
#include <cstdio>

#include "stack/address_space.hpp"
#include "stack/thread_state.hpp"

namespace weft::detail {
namespace {

/// Only the pages that are written cost anything.
constexpr std::size_t buffer_size = std::size_t{1} << 20U;

template <typename Function, typename... Arguments>
auto call(text::writer way, Function* function, Arguments... arguments) {
  return way == text::writer::blocking ? call_blocking(function, arguments...)
                                       : function(arguments...);
}

}  // namespace

text::text(int descriptor, writer way)
    : descriptor_(descriptor),
      way_(way),
      begin_(static_cast<char*>(map_memory(buffer_size))),
      capacity_(begin_ != nullptr ? buffer_size : 0) {}

text::~text() {
  flush();
  unmap_memory(begin_, capacity_);
}

// NOLINTNEXTLINE(modernize-avoid-variadic-functions): the compiler checks printf formats.
void text::print(const char* format, ...) {
  if (size_ == capacity_) return;
  std::va_list arguments;
  va_start(arguments, format);
  const int wanted = std::vsnprintf(begin_ + size_, capacity_ - size_, format, arguments);
  va_end(arguments);
  size_ = std::min(size_ + std::max(wanted, 0), capacity_ - 1);
}

void text::append(std::string_view added) {
  print("%.*s", static_cast<int>(added.size()), added.begin());
}

void text::flush() {
  for (std::size_t done = 0; done < size_;) {
    const ssize_t written = call(way_, write, descriptor_, begin_ + done, size_ - done);
    if (written < 0 && errno == EAGAIN) {
      pollfd writable{descriptor_, POLLOUT, 0};
      call(way_, ::poll, &writable, nfds_t{1}, -1);
    } else if (written < 0 && errno != EINTR) {
      error_ = errno;
      break;
    }
    done += std::max<ssize_t>(written, 0);
  }
  size_ = 0;
}

}  // namespace weft::detail
