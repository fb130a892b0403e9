// The network. A call that has to wait parks its goroutine, or blocks a plain thread.
//
// An address is "HOST:PORT", "[IPV6]:PORT", "unix:PATH" or, for Linux's abstract names,
// "unix:@NAME". With no host it is every interface to `listen`, and loopback to `dial`.
#pragma once

#include <algorithm>
#include <string>
#include <string_view>
#include <system_error>

#include "weft/net/endpoint.hpp"
#include "weft/net/error.hpp"
#include "weft/net/sockets.hpp"

namespace weft::detail {

/// Tries each endpoint in turn. The error is that of the first that the system can use at all.
inline descriptor connect_to(std::string_view address, int type, std::error_code& error) {
  const resolution found = resolve(address, 0);
  error = found.error;
  descriptor opened;
  for (const net::endpoint& each : found.endpoints) {
    const int failure = connect_socket(each.native(), type, opened);
    if (failure == 0 || failure == ETIMEDOUT || failure == ECANCELED || !error ||
        error == std::errc::address_family_not_supported ||
        error == std::errc::address_not_available) {
      store_error(error, failure);
    }
    if (failure == 0) break;
  }
  return opened;
}

/// Binds one endpoint. For every interface that is IPv6's, which takes IPv4 too. For a name it is
/// IPv4's, which every client can reach.
inline descriptor bind_to(std::string_view address, int type, std::error_code& error) {
  resolution found = resolve(address, AI_PASSIVE);
  error = found.error;
  const int preferred = address.starts_with(':') ? AF_INET6 : AF_INET;
  const auto best = std::ranges::find(found.endpoints, preferred, &net::endpoint::family);
  if (best != found.endpoints.end()) std::iter_swap(found.endpoints.begin(), best);
  descriptor opened;
  for (const net::endpoint& each : found.endpoints) {
    const int failure = bind_socket(each.native(), type, opened);
    store_error(error, failure);
    if (failure != EAFNOSUPPORT && failure != EADDRNOTAVAIL) break;
  }
  return opened;
}

template <typename Socket>
Socket open_or_raise(Socket (*open)(std::string_view, std::error_code&), const char* call,
                     std::string_view address) {
  std::error_code error;
  Socket opened = open(address, error);
  if (error) raise_network_error(error, call, address);
  return opened;
}

}  // namespace weft::detail

namespace weft::net {

/// Listens for TCP or Unix connections.
inline listener listen(std::string_view address, std::error_code& error) {
  const bool is_file = address.starts_with("unix:") && !address.starts_with("unix:@");
  std::string file(is_file ? address.substr(address.find(':') + 1) : "");
  return listener(detail::bind_to(address, SOCK_STREAM, error), std::move(file));
}
inline listener listen(std::string_view address) {
  return detail::open_or_raise(listen, "listen", address);
}

/// Connects by TCP, with TCP_NODELAY, or to a Unix socket. A cancel_scope gives it a time limit.
inline conn dial(std::string_view address, std::error_code& error) {
  return conn(detail::connect_to(address, SOCK_STREAM, error));
}
inline conn dial(std::string_view address) { return detail::open_or_raise(dial, "dial", address); }

inline udp_socket listen_udp(std::string_view address, std::error_code& error) {
  return udp_socket(detail::bind_to(address, SOCK_DGRAM, error));
}
inline udp_socket listen_udp(std::string_view address) {
  return detail::open_or_raise(listen_udp, "listen_udp", address);
}

/// A UDP socket with one peer. Each read and each write is one datagram.
inline conn dial_udp(std::string_view address, std::error_code& error) {
  return conn(detail::connect_to(address, SOCK_DGRAM, error));
}
inline conn dial_udp(std::string_view address) {
  return detail::open_or_raise(dial_udp, "dial_udp", address);
}

/// Waits until a read of any descriptor would not block, as `poll` does. It is for libraries that
/// do their own I/O. A cancel_scope ends the wait, but closing the descriptor does not.
inline void wait_readable(int descriptor) {
  detail::raise_if_failed(detail::wait_until_ready(descriptor, detail::direction::reading),
                          "wait_readable");
}
inline void wait_readable(int descriptor, std::error_code& error) noexcept {
  detail::store_error(error, detail::wait_until_ready(descriptor, detail::direction::reading));
}

/// The same for a write.
inline void wait_writable(int descriptor) {
  detail::raise_if_failed(detail::wait_until_ready(descriptor, detail::direction::writing),
                          "wait_writable");
}
inline void wait_writable(int descriptor, std::error_code& error) noexcept {
  detail::store_error(error, detail::wait_until_ready(descriptor, detail::direction::writing));
}

}  // namespace weft::net
