#include "os/own_status.hpp"

#include <fcntl.h>

#include <array>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "os/system_call.hpp"

namespace weft::detail {

std::optional<long> own_status(const char* label) {
  const long file = system_call(SYS_openat, AT_FDCWD, "/proc/self/status", O_RDONLY | O_CLOEXEC);
  if (file < 0) return std::nullopt;
  std::array<char, 8192> status{};
  system_call(SYS_read, file, status.data(), status.size() - 1);
  system_call(SYS_close, file);

  std::array<char, 32> key{};
  const int length = std::snprintf(key.data(), key.size(), "\n%s:", label);
  const char* line = std::strstr(status.data(), key.data());
  if (line == nullptr) return std::nullopt;
  return std::strtol(line + length, nullptr, 10);
}

}  // namespace weft::detail
