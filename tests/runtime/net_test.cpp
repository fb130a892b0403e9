// Addresses, and moving data through each kind of socket.
#include <fcntl.h>
#include <netinet/tcp.h>

#include <algorithm>
#include <filesystem>
#include <vector>

#include "net_support.hpp"

namespace weft_test {
namespace {

using std::errc;

void expect_round_trip(const net::listener& server, const std::string& address) {
  auto echoing = weft::spawn([&] { echo(server.accept()); });
  const net::conn client = net::dial(address);
  client.write({"to ", "", address});
  client.shutdown_write();
  EXPECT_EQ(read_to_end(client), "to " + address);
  echoing.get();
}

void expect_round_trip(const std::string& listening, const std::string& host) {
  const net::listener server = net::listen(listening);
  expect_round_trip(server, host + ':' + std::to_string(server.port()));
}

THREAD_TEST(net, connects_by_number_and_by_name) {
  expect_round_trip("127.0.0.1:0", "127.0.0.1");
  expect_round_trip("127.0.0.1:0", "localhost");
  expect_round_trip("127.0.0.1:0", "");
  const weft::cancel_scope looks_up_in_another_goroutine(1h);
  expect_round_trip("localhost:0", "localhost");
}

GOROUTINE_TEST_ON(net, connects_by_ipv6, 2) {
  std::error_code error;
  const net::listener server = net::listen("[::1]:0", error);
  if (error == errc::address_not_available || error == errc::address_family_not_supported) {
    GTEST_SKIP() << "loopback has no IPv6 address";
  }
  EXPECT_EQ(server.local_address(), "[::1]:" + std::to_string(server.port()));
  expect_round_trip(server, server.local_address());
}

GOROUTINE_TEST_ON(net, connects_by_unix_socket_and_removes_its_file, 2) {
  const std::string path = testing::TempDir() + "weft-" + std::to_string(getpid());
  for (const std::string& address : {"unix:" + path, "unix:@" + path}) {
    const net::listener server = net::listen(address);
    EXPECT_EQ(server.local_address(), address);
    EXPECT_EQ(error_from([&] { net::listen(address); }), errc::address_in_use);
    expect_round_trip(server, address);
  }
  EXPECT_FALSE(std::filesystem::exists(path));
}

THREAD_TEST_ON(net, refuses_bad_addresses, 1) {
  for (const char* address : {"", "localhost", "127.0.0.1:", "127.0.0.1:65536", "127.0.0.1:-1",
                              "127.0.0.1:80x", "::1:80", "[::1:80", "[]:80", "unix:"}) {
    EXPECT_EQ(error_from([&] { net::resolve(address); }), errc::invalid_argument) << address;
  }
  EXPECT_EQ(error_from([] { net::resolve("unix:" + std::string(200, 'x')); }),
            errc::filename_too_long);
  EXPECT_EQ(error_from([] { net::resolve("[localhost]:80"); }),
            std::error_code(EAI_NONAME, net::lookup_category()));
}

GOROUTINE_TEST_ON(net, says_why_and_where_a_dial_failed, 1) {
  // The port is in use, so nobody else can be listening on it.
  const connected_pair pair;
  const std::string address = pair.near.local_address();
  std::error_code error;
  EXPECT_FALSE(net::dial(address, error).is_open());
  EXPECT_EQ(error, errc::connection_refused);
  try {
    net::dial(address);
    FAIL();
  } catch (const std::system_error& thrown) {
    EXPECT_TRUE(std::string_view(thrown.what()).starts_with("weft: dial " + address));
  }
}

GOROUTINE_TEST_ON(net, both_ends_have_addresses_and_no_delay, 1) {
  const connected_pair pair;
  EXPECT_EQ(pair.far.remote_address(), pair.near.local_address());
  EXPECT_EQ(pair.near.remote_endpoint(), pair.far.local_endpoint());
  for (const int descriptor : {pair.near.native_handle(), pair.far.native_handle()}) {
    int no_delay = 0;
    socklen_t size = sizeof no_delay;
    getsockopt(descriptor, IPPROTO_TCP, TCP_NODELAY, &no_delay, &size);
    EXPECT_NE(no_delay, 0);
    EXPECT_EQ(fcntl(descriptor, F_GETFD), FD_CLOEXEC);
  }
}

GOROUTINE_TEST_ON(net, moving_passes_ownership_and_closes_what_it_replaces, 1) {
  connected_pair first;
  connected_pair second;
  first.near = std::move(second.near);
  EXPECT_EQ(read_to_end(first.far), "");
  first.near.write("moved");
  EXPECT_EQ(read_once(second.far), "moved");
  EXPECT_EQ(error_from([] { net::conn().write("x"); }), errc::bad_file_descriptor);
}

GOROUTINE_TEST(net, a_gathered_write_larger_than_the_buffers_arrives_whole) {
  std::string text(8'000'000, '\0');
  for (std::size_t index = 0; index < text.size(); index += 97)
    text[index] = static_cast<char>(index);
  std::vector<iovec> pieces;
  for (std::size_t begin = 0; begin < text.size(); begin += pieces.back().iov_len) {
    pieces.push_back({&text[begin], std::min(pieces.size() % 4000, text.size() - begin)});
  }
  const connected_pair pair;
  auto reader = weft::spawn([&] { return read_to_end(pair.far); });
  EXPECT_EQ(pair.near.write(pieces), text.size());
  pair.near.close();
  EXPECT_TRUE(reader.get() == text);
}

GOROUTINE_TEST(net, concurrent_writes_do_not_mix) {
  constexpr std::size_t size = 1'000'000;
  const connected_pair pair;
  auto reader = weft::spawn([&] { return read_to_end(pair.far); });
  crowd(12, [&](int index) { pair.near.write(std::string(size, static_cast<char>('a' + index))); });
  pair.near.close();
  const std::string all = reader.get();
  ASSERT_EQ(all.size(), 12 * size);
  for (std::size_t begin = 0; begin < all.size(); begin += size) {
    EXPECT_EQ(all.compare(begin, size, std::string(size, all[begin])), 0);
  }
}

// On one P, both come in one event, and no other follows the short read.
GOROUTINE_TEST(net, the_end_is_seen_when_it_comes_with_the_last_bytes) {
  for (int round = 0; round < 50; ++round) {
    const connected_pair pair;
    auto reader = weft::spawn([&] { return read_to_end(pair.far); });
    weft::sleep_for(100us);
    pair.near.write("last");
    pair.near.shutdown_write();
    ASSERT_EQ(reader.get(), "last");
  }
}

GOROUTINE_TEST_ON(net, bytes_after_urgent_data_are_seen, 1) {
  const connected_pair pair;
  auto reader = weft::spawn([&] {
    std::string all;
    while (all.size() < 4) all += read_once(pair.far);
    return all;
  });
  weft::sleep_for(1ms);
  {
    const weft::no_preempt in_one_event;
    ASSERT_EQ(send(pair.near.native_handle(), "ab!", 3, MSG_OOB), 3);
    pair.near.write("cd");
  }
  EXPECT_EQ(reader.get(), "abcd");
}

GOROUTINE_TEST_ON(net, writing_to_a_closed_peer_is_an_error_and_no_signal, 2) {
  const connected_pair pair;
  pair.far.close();
  EXPECT_TRUE(error_from([&] { flood(pair.near); }));
  EXPECT_EQ(error_from([&] { pair.near.write({"a", "b"}); }), errc::broken_pipe);
}

GOROUTINE_TEST_ON(net, adopts_a_pipe, 2) {
  std::array<int, 2> ends{};
  ASSERT_EQ(pipe(ends.data()), 0);
  const net::conn output = net::conn::adopt(ends[0]);
  const net::conn input = net::conn::adopt(ends[1]);
  auto writer = weft::spawn([&] { return error_from([&] { flood(input); }); });
  for (int round = 0; round < 100; ++round) ASSERT_TRUE(read_once(output).starts_with('x'));
  output.close();
  EXPECT_EQ(writer.get(), errc::broken_pipe);
  EXPECT_EQ(error_from([] { net::conn::adopt(-1); }), errc::bad_file_descriptor);
}

GOROUTINE_TEST(net, datagrams_keep_their_edges_and_their_sender) {
  const net::udp_socket server = net::listen_udp("127.0.0.1:0");
  const net::conn client = net::dial_udp(server.local_address());
  auto echoing = weft::spawn([&] {
    std::array<char, 4> block{};
    net::endpoint sender;
    for (int round = 0; round < 3; ++round) {
      server.write_to(block.data(), server.read_from(block.data(), block.size(), sender), sender);
    }
    return sender;
  });
  for (const char* text : {"a", "", "too long"}) client.write(text);
  for (const char* text : {"a", "", "too "}) EXPECT_EQ(read_once(client), text);
  EXPECT_EQ(echoing.get(), client.local_endpoint());
}

GOROUTINE_TEST(net, many_acceptors_serve_many_clients) {
  const net::listener server = net::listen("127.0.0.1:0");
  weft::wait_group serving;
  for (int index = 0; index < 4; ++index) {
    serving.go([&] {
      std::error_code error;
      while (!error) {
        if (net::conn peer = server.accept(error); !error) serving.go(echo, std::move(peer));
      }
    });
  }
  counter wrong;
  crowd(64, [&](int index) {
    const net::conn client = net::dial(server.local_address());
    for (int round = 0; round < scaled(100); ++round) {
      const std::string text = std::to_string(index * round);
      client.write(text);
      wrong.add_if(read_once(client) != text);
    }
  });
  server.close();
  serving.wait();
  EXPECT_EQ(wrong.get(), 0);
}

}  // namespace
}  // namespace weft_test
