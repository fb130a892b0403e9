// What the network tests share. They use loopback only.
#pragma once

#include <array>
#include <string>
#include <system_error>
#include <weft/net.hpp>

#include "support.hpp"

namespace weft_test {

namespace net = weft::net;

struct connected_pair {
  explicit connected_pair(const net::listener& server = net::listen("127.0.0.1:0"))
      : near(net::dial(server.local_address())), far(server.accept()) {}

  net::conn near;
  net::conn far;
};

// The code of the std::system_error that `body` throws, if any.
inline std::error_code error_from(const std::function<void()>& body) {
  try {
    body();
  } catch (const std::system_error& error) {
    return error.code();
  }
  return {};
}

inline std::string read_once(const net::conn& source) {
  std::array<char, 4096> block;
  return {block.data(), source.read(block.data(), block.size())};
}

inline std::string read_to_end(const net::conn& source) {
  std::string all;
  for (std::string part; !(part = read_once(source)).empty();) all += part;
  return all;
}

inline void echo(const net::conn& peer) {
  for (std::string part; !(part = read_once(peer)).empty();) peer.write(part);
}

// Writes until the peer's buffers are full and the write is ended by something else.
inline void flood(const net::conn& target) {
  const std::string block(1 << 16, 'x');
  for (;;) target.write(block);
}

}  // namespace weft_test
