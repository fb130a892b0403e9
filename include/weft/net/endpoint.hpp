// Addresses, and looking names up.
#pragma once

#include <arpa/inet.h>
#include <netdb.h>
#include <sys/un.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <charconv>
#include <cstring>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "weft/detail/descriptor.hpp"
#include "weft/goroutine.hpp"
#include "weft/net/error.hpp"

namespace weft::net {

/// An IPv4, IPv6 or Unix socket address.
///
///   weft::net::endpoint server = weft::net::resolve("localhost:53").front();
class endpoint {
 public:
  endpoint() = default;
  endpoint(const sockaddr* address, socklen_t size) noexcept {
    address_.size = std::min<socklen_t>(size, sizeof address_.storage);
    std::memcpy(&address_.storage, address, address_.size);
  }

  /// AF_INET, AF_INET6 or AF_UNIX.
  int family() const noexcept { return address_.storage.ss_family; }

  /// Zero for a Unix address.
  std::uint16_t port() const noexcept {
    if (family() == AF_INET6) return ntohs(as<sockaddr_in6>().sin6_port);
    return family() == AF_INET ? ntohs(as<sockaddr_in>().sin_port) : 0;
  }

  /// In the form that `dial` takes: "127.0.0.1:80", "[::1]:80" or "unix:PATH".
  std::string to_string() const {
    if (family() == AF_UNIX) return "unix:" + unix_path();
    // Room for an IPv6 address and its zone.
    std::array<char, 64> host{};
    if (getnameinfo(reinterpret_cast<const sockaddr*>(&address_.storage), address_.size,
                    host.data(), host.size(), nullptr, 0, NI_NUMERICHOST) != 0) {
      return {};
    }
    const std::string text = host.data();
    return (family() == AF_INET6 ? '[' + text + ']' : text) + ':' + std::to_string(port());
  }

  friend bool operator==(const endpoint& left, const endpoint& right) noexcept {
    return left.address_.size == right.address_.size &&
           std::memcmp(&left.address_.storage, &right.address_.storage, left.address_.size) == 0;
  }

  detail::socket_address& native() noexcept { return address_; }
  const detail::socket_address& native() const noexcept { return address_; }

 private:
  template <typename Address>
  Address as() const noexcept {
    Address copy;
    std::memcpy(&copy, &address_.storage, sizeof copy);
    return copy;
  }

  std::string unix_path() const {
    const auto address = as<sockaddr_un>();
    const std::string path(address.sun_path,
                           std::min(address_.size - sizeof(sa_family_t), sizeof address.sun_path));
    return path.starts_with('\0') ? '@' + path.substr(1) : path.substr(0, path.find('\0'));
  }

  detail::socket_address address_;
};

}  // namespace weft::net

namespace weft::detail {

/// What an address means: some endpoints, or an error.
struct resolution {
  std::vector<net::endpoint> endpoints;
  std::error_code error;

  static resolution failure(int number) { return {{}, {number, std::generic_category()}}; }
};

inline resolution resolve_unix(std::string_view path) {
  sockaddr_un address{AF_UNIX, {}};
  if (path.empty()) return resolution::failure(EINVAL);
  if (path.size() >= sizeof address.sun_path) return resolution::failure(ENAMETOOLONG);
  path.copy(address.sun_path, path.size());
  const bool abstract = path.front() == '@';
  if (abstract) address.sun_path[0] = '\0';
  const auto size = static_cast<socklen_t>(sizeof(sa_family_t) + path.size() + (abstract ? 0 : 1));
  return {{net::endpoint(reinterpret_cast<const sockaddr*>(&address), size)}, {}};
}

/// Blocks in the system's resolver, which gives the P away like any foreign call.
inline resolution ask_resolver(const std::string& host, const std::string& port, int flags) {
  addrinfo hints{};
  hints.ai_flags = flags | AI_NUMERICSERV;
  // Any one type, or each address would come once for each.
  hints.ai_socktype = SOCK_STREAM;
  addrinfo* first = nullptr;
  const int code = getaddrinfo(host.empty() ? nullptr : host.c_str(), port.c_str(), &hints, &first);
  if (code == EAI_SYSTEM) return resolution::failure(errno != 0 ? errno : EIO);
  if (code != 0) return {{}, {code, net::lookup_category()}};
  const std::unique_ptr<addrinfo, void (*)(addrinfo*)> owned(first, freeaddrinfo);
  resolution found;
  for (const addrinfo* each = first; each != nullptr; each = each->ai_next) {
    found.endpoints.emplace_back(each->ai_addr, each->ai_addrlen);
  }
  return found;
}

/// Nothing can interrupt the resolver, so a cancel_scope leaves another goroutine to wait for it.
inline resolution look_up(const std::string& host, const std::string& port, int flags) {
  if (current_cancellation() == nullptr) return ask_resolver(host, port, flags);
  struct pending {
    latch finished;
    resolution answer;
  };
  const auto shared = std::make_shared<pending>();
  weft::go([=] {
    shared->answer = ask_resolver(host, port, flags);
    set_latch(shared->finished, wait_status::closed);
  });
  const int error = wait_for_latch(shared->finished);
  return error != 0 ? resolution::failure(error) : std::move(shared->answer);
}

/// `flags` is AI_PASSIVE if no host means every interface, and zero if it means loopback.
inline resolution resolve(std::string_view address, int flags) {
  constexpr std::string_view unix_prefix = "unix:";
  if (address.find('\0') != std::string_view::npos) return resolution::failure(EINVAL);
  if (address.starts_with(unix_prefix)) return resolve_unix(address.substr(unix_prefix.size()));

  const std::size_t colon = address.rfind(':');
  if (colon == std::string_view::npos) return resolution::failure(EINVAL);
  std::string host(address.substr(0, colon));
  const std::string port(address.substr(colon + 1));
  const bool bracketed = host.size() > 2 && host.front() == '[' && host.back() == ']';
  if (bracketed) host = host.substr(1, host.size() - 2);

  std::uint16_t number = 0;
  const auto parsed = std::from_chars(port.data(), port.data() + port.size(), number);
  if (parsed.ec != std::errc() || parsed.ptr != port.data() + port.size() ||
      host.find_first_of(bracketed ? "[]" : "[]:") != std::string::npos) {
    return resolution::failure(EINVAL);
  }
  resolution literal = ask_resolver(host, port, flags | AI_NUMERICHOST);
  return literal.error && !bracketed ? look_up(host, port, flags) : literal;
}

}  // namespace weft::detail

namespace weft::net {

/// The endpoints of "HOST:PORT", "[IPV6]:PORT" or "unix:PATH", best first. There is at least one.
inline std::vector<endpoint> resolve(std::string_view address, std::error_code& error) {
  detail::resolution found = detail::resolve(address, 0);
  error = found.error;
  return std::move(found.endpoints);
}

inline std::vector<endpoint> resolve(std::string_view address) {
  std::error_code error;
  std::vector<endpoint> endpoints = resolve(address, error);
  if (error) detail::raise_network_error(error, "resolve", address);
  return endpoints;
}

}  // namespace weft::net
