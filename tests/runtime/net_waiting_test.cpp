// What ends a network call's wait, and who notices the event.
#include <thread>

#include "net_support.hpp"

namespace weft_test {
namespace {

using std::errc;

// Blocks an accept, a read, a write and a write queued behind that, and then ends them all.
void expect_interruption(errc expected, const std::function<void(const net::basic_socket&)>& end) {
  const net::listener server = net::listen("127.0.0.1:0");
  const connected_pair pair(server);
  weft::wait_group calls;
  const auto start = [&](const std::function<void()>& call) {
    calls.go([=] { EXPECT_EQ(error_from(call), expected); });
  };
  start([&] { server.accept(); });
  start([&] { read_once(pair.near); });
  start([&] { flood(pair.near); });
  start([&] { flood(pair.near); });
  const std::jthread plain([&] { EXPECT_EQ(error_from([&] { read_once(pair.near); }), expected); });
  weft::sleep_for(20ms);
  end(server);
  end(pair.near);
  calls.wait();
}

GOROUTINE_TEST(net, closing_wakes_blocked_calls) {
  expect_interruption(errc::bad_file_descriptor, [](const auto& socket) { socket.close(); });
}

GOROUTINE_TEST(net, a_new_deadline_wakes_blocked_calls) {
  for (const auto delay : {-1ms, 2ms}) {
    expect_interruption(errc::timed_out, [=](const auto& socket) {
      socket.set_deadline(steady_clock::now() + delay);
    });
  }
}

THREAD_TEST(net, a_deadline_is_never_early_and_holds_until_it_is_changed) {
  const connected_pair pair;
  const auto deadline = steady_clock::now() + 15ms;
  pair.near.set_read_deadline(deadline);
  EXPECT_EQ(error_from([&] { read_once(pair.near); }), errc::timed_out);
  EXPECT_GE(steady_clock::now(), deadline);

  pair.near.write("unaffected");
  pair.far.write(read_once(pair.far));
  std::error_code error;
  char byte = 0;
  EXPECT_EQ(pair.near.read(&byte, 1, error), 0);
  EXPECT_EQ(error, errc::timed_out);
  pair.near.set_deadline(net::no_deadline);
  EXPECT_EQ(pair.near.read(&byte, 1, error), 1);
  EXPECT_FALSE(error);
}

GOROUTINE_TEST_ON(net, a_blocked_call_outlives_a_deadline_that_was_put_off, 1) {
  const connected_pair pair;
  weft::wait_group reader;
  const auto first = steady_clock::now() + 300ms;
  pair.near.set_deadline(first);
  go_until_blocked(reader, [&] { EXPECT_EQ(read_once(pair.near), "late"); });
  pair.near.set_deadline(first + 1h);
  weft::sleep_until(first + 5ms);
  pair.far.write("late");
  reader.wait();
}

GOROUTINE_TEST_ON(net, a_write_that_times_out_says_how_far_it_got, 2) {
  const connected_pair pair;
  auto interrupter = weft::spawn([&] {
    net::wait_readable(pair.far.native_handle());
    pair.near.set_write_deadline(steady_clock::now());
  });
  std::error_code error;
  const std::size_t written = pair.near.write(std::string(64'000'000, 'x'), error);
  EXPECT_EQ(error, errc::timed_out);
  pair.near.close();
  EXPECT_EQ(read_to_end(pair.far).size(), written);
}

GOROUTINE_TEST(net, a_cancel_scope_ends_calls_and_leaves_the_connection_usable) {
  const net::listener server = net::listen("127.0.0.1:0");
  const connected_pair pair(server);
  for (const auto& call : std::initializer_list<std::function<void()>>{
           [&] { server.accept(); }, [&] { read_once(pair.near); }, [&] { flood(pair.near); },
           [&] { net::wait_readable(pair.near.native_handle()); }}) {
    {
      const weft::cancel_scope limited(2ms);
      EXPECT_EQ(error_from(call), errc::timed_out);
    }
    const weft::cancel_scope scope;
    auto blocked = weft::spawn([&] { return error_from(call); });
    std::this_thread::sleep_for(2ms);
    scope.cancel();
    EXPECT_EQ(blocked.get(), errc::operation_canceled);
    EXPECT_EQ(error_from([&] { net::dial(server.local_address()); }), errc::operation_canceled);
    EXPECT_EQ(error_from([] { net::resolve("localhost:1"); }), errc::operation_canceled);
  }
  pair.far.write("still open");
  EXPECT_EQ(read_once(pair.near), "still open");
}

// Each new connection gets the numbers and the records of those that were just closed.
GOROUTINE_TEST(net, a_closed_connection_never_touches_its_successor) {
  const net::listener server = net::listen("127.0.0.1:0");
  for (int round = 0; round < scaled(400); ++round) {
    const connected_pair old(server);
    auto reader = weft::spawn([&] {
      return error_from([&] {
        for (;;) EXPECT_EQ(read_once(old.near).find_first_not_of('o'), std::string::npos);
      });
    });
    for (int turn = 0; turn <= round % 4; ++turn) {
      weft::yield();
      old.far.write("o");
    }
    old.near.close();
    const connected_pair fresh(server);
    fresh.far.write("new");
    old.near.close();
    old.near.set_deadline(steady_clock::now());
    ASSERT_EQ(reader.get(), errc::bad_file_descriptor);
    ASSERT_EQ(read_once(fresh.near), "new");
  }
}

GOROUTINE_TEST(net, waits_for_descriptors_that_it_does_not_own) {
  for (int round = 0; round < 5; ++round) {
    std::array<int, 2> ends{};
    ASSERT_EQ(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends.data()), 0);
    std::array<char, 4096> block{};
    while (write(ends[0], block.data(), block.size()) > 0) {
    }
    counter woken;
    weft::wait_group waiters;
    waiters.go([&] { net::wait_writable(ends[0]), woken.add(1); });
    waiters.go([&] { net::wait_readable(ends[0]), woken.add(2); });
    weft::sleep_for(2ms);
    EXPECT_EQ(woken.get(), 0);
    while (read(ends[1], block.data(), block.size()) > 0) {
    }
    EXPECT_TRUE(eventually([&] { return woken.get() == 1; }));
    EXPECT_EQ(write(ends[1], "x", 1), 1);
    waiters.wait();
    // It is still readable, though there has been no new event.
    net::wait_readable(ends[0]);
    for (const int end : ends) close(end);
  }
  EXPECT_EQ(error_from([] { net::wait_readable(-1); }), errc::bad_file_descriptor);
}

// A plain thread talks to an echoing goroutine, while others do `distraction` over and over.
void expect_echo_despite(int others, const std::function<void()>& distraction) {
  const connected_pair pair;
  counter finished;
  weft::wait_group group;
  group.go([&] { echo(pair.far); });
  for (int index = 0; index < others; ++index) {
    group.go([&] {
      while (finished.get() == 0) distraction();
    });
  }
  for (int round = 0; round < 20; ++round) {
    pair.near.write("ping");
    EXPECT_EQ(read_once(pair.near), "ping");
  }
  finished.add(1);
  pair.near.close();
  group.wait();
}

THREAD_TEST_ON(net, events_are_noticed_whatever_the_processors_are_doing, 1, 2) {
  // With slices this long, only an event can preempt.
  if (!under_stress()) weft::set_time_slice(1h);
  expect_echo_despite(0, [] {});
  expect_echo_despite(weft::max_procs(), [] { compute(); });
  expect_echo_despite(weft::max_procs(), [] { usleep(20'000); });
  expect_echo_despite(3 * weft::max_procs(), [] { weft::yield(); });
}

GOROUTINE_TEST_ON(net, ceaseless_traffic_does_not_starve_a_hog, 1) {
  const rival hog;
  const connected_pair pair;
  auto echoing = weft::spawn([&] { echo(pair.far); });
  for (int turn = 0; turn < 20; ++turn) {
    for (const long before = hog.steps(); hog.steps() == before;) {
      pair.near.write("ping");
      ASSERT_EQ(read_once(pair.near), "ping");
    }
  }
  pair.near.close();
}

GOROUTINE_TEST(net, a_pinned_goroutine_waits_on_its_own_thread) {
  const connected_pair pair;
  auto echoing = weft::spawn([&] { echo(pair.far); });
  const weft::thread_pin pin;
  const pid_t thread = gettid();
  for (int round = 0; round < 50; ++round) {
    pair.near.write("ping");
    EXPECT_EQ(read_once(pair.near), "ping");
    EXPECT_EQ(gettid(), thread);
  }
  pair.near.close();
}

}  // namespace
}  // namespace weft_test
