#pragma once

#include <netdb.h>

#include <string>
#include <string_view>
#include <system_error>

#include "weft/detail/support.hpp"

namespace weft::net {

/// The category of failed name look-ups, whose values are getaddrinfo's: EAI_NONAME and the like.
/// Every other error is a std::errc.
inline const std::error_category& lookup_category() noexcept {
  struct category final : std::error_category {
    const char* name() const noexcept override { return "name look-up"; }
    std::string message(int code) const override { return gai_strerror(code); }
  };
  // Never destroyed, so that an error may outlive the statics.
  static constinit const union holder {
    category instance{};
    ~holder() {}  // NOLINT(modernize-use-equals-default): that would delete it.
  } held;
  return held.instance;
}

}  // namespace weft::net

namespace weft::detail {

/// Success calls nothing in the C++ library, which would tie the goroutine to its thread.
inline void store_error(std::error_code& error, int number) noexcept {
  if (number != 0) {
    error.assign(number, std::generic_category());
  } else if (error) {
    error.clear();
  }
}

[[noreturn, gnu::noinline, gnu::cold]] inline void raise_network_error(
    std::error_code error, const char* call, std::string_view address = {}) {
  std::string context = std::string("weft: ") + call;
  if (!address.empty()) context.append(" ").append(address);
  raise(std::system_error(error, context));
}

inline void raise_if_failed(int number, const char* call) {
  if (number != 0) raise_network_error({number, std::generic_category()}, call);
}

}  // namespace weft::detail
