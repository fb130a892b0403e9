// Channels: Go's rules, the order of waiters, awkward element types, and plain threads.
#include <algorithm>
#include <array>
#include <memory>
#include <optional>
#include <string>
#include <thread>
#include <vector>

#include "support.hpp"

namespace weft_test {
namespace {

constexpr std::array capacities{0, 1, 5};

GOROUTINE_TEST(chan, a_buffer_is_first_in_first_out) {
  const weft::chan<int> channel(3);
  EXPECT_EQ(channel.capacity(), 3U);
  channel.send(0);
  for (int value = 1; value < 20; value += 2) {
    channel.send(value);
    EXPECT_TRUE(channel.try_send(value + 1));
    EXPECT_EQ(channel.size(), 3U);
    EXPECT_FALSE(channel.try_send(-1));
    EXPECT_EQ(channel.recv(), value - 1);
    EXPECT_EQ(channel.try_recv(), value);
    EXPECT_EQ(channel.size(), 1U);
  }
}

GOROUTINE_TEST_ON(chan, an_unbuffered_send_waits_for_its_receiver, 1) {
  const weft::chan<int> channel;
  EXPECT_EQ(channel.capacity(), 0U);
  EXPECT_FALSE(channel.try_send(1));
  EXPECT_EQ(channel.try_recv(), std::nullopt);

  weft::wait_group group;
  counter sent;
  go_until_blocked(group, [&] {
    channel.send(2);
    sent.add(1);
  });
  weft::sleep_for(1ms);
  EXPECT_EQ(sent.get(), 0);
  EXPECT_EQ(channel.size(), 0U);
  EXPECT_EQ(channel.try_recv(), 2);

  go_until_blocked(group, [&] { EXPECT_EQ(channel.recv(), 3); });
  EXPECT_TRUE(channel.try_send(3));
  group.wait();
}

THREAD_TEST_ON(chan, a_closed_channel_drains_and_refuses_more, 1) {
  const weft::chan<int> channel(4);
  channel.send(1);
  channel.send(2);
  EXPECT_FALSE(channel.closed());
  channel.close();
  EXPECT_TRUE(channel.closed());
  EXPECT_THROW(channel.send(3), weft::channel_closed);
  EXPECT_THROW(static_cast<void>(channel.try_send(3)), weft::channel_closed);
  EXPECT_THROW(channel.close(), weft::channel_closed);
  EXPECT_EQ(channel.recv(), 1);
  EXPECT_EQ(channel.try_recv(), 2);
  EXPECT_EQ(channel.recv(), std::nullopt);
  EXPECT_EQ(channel.try_recv(), std::nullopt);
}

GOROUTINE_TEST_ON(chan, close_wakes_every_waiter, 1) {
  const weft::chan<int> empty;
  const weft::chan<int> full(1);
  full.send(1);
  weft::wait_group group;
  for (int index = 0; index < 5; ++index) {
    go_until_blocked(group, [&] { EXPECT_EQ(empty.recv(), std::nullopt); });
    go_until_blocked(group, [&] { EXPECT_THROW(full.send(2), weft::channel_closed); });
  }
  empty.close();
  full.close();
  group.wait();
  EXPECT_EQ(full.recv(), 1);
  EXPECT_EQ(full.recv(), std::nullopt);
}

GOROUTINE_TEST_ON(chan, receivers_are_served_in_order, 1) {
  for (const int capacity : capacities) {
    const weft::chan<int> channel(capacity);
    weft::wait_group group;
    for (int place = 0; place < 10; ++place) {
      go_until_blocked(group, [=] { EXPECT_EQ(channel.recv(), place); });
    }
    for (int value = 0; value < 10; ++value) {
      channel.send(value);
      EXPECT_EQ(channel.try_recv(), std::nullopt) << "a latecomer took a waiter's value";
    }
    channel.close();
    group.wait();
  }
}

GOROUTINE_TEST_ON(chan, senders_are_served_in_order, 1) {
  for (const int capacity : capacities) {
    const weft::chan<int> channel(capacity);
    weft::wait_group group;
    for (int place = 0; place < 20; ++place) go_until_blocked(group, [=] { channel.send(place); });
    for (int value = 0; value < 20; ++value) {
      EXPECT_EQ(channel.recv(), value);
      if (value < 10) EXPECT_FALSE(channel.try_send(-1)) << "a latecomer took a waiter's slot";
    }
    group.wait();
  }
}

GOROUTINE_TEST(chan, range_for_ends_at_close_and_takes_no_value_ahead) {
  const weft::chan<std::unique_ptr<int>> channel(2);
  weft::go([=] {
    for (int value = 1; value <= 10; ++value) channel.send(std::make_unique<int>(value));
    channel.close();
  });
  std::vector<int> seen;
  for (auto&& value : channel) {
    seen.push_back(*value);
    if (*value == 4) break;
  }
  for (const std::unique_ptr<int> value : channel) seen.push_back(*value);
  EXPECT_EQ(seen, (std::vector{1, 2, 3, 4, 5, 6, 7, 8, 9, 10}));
}

GOROUTINE_TEST(chan, handles_share_one_channel_and_can_be_sent) {
  const weft::chan<weft::chan<std::string>> requests;
  weft::go([=] {
    for (const auto& reply : requests) reply.send("answer");
  });
  weft::chan<std::string> reply;
  for (int round = 0; round < 20; ++round) {
    const weft::chan<std::string> fresh;
    reply = fresh;
    requests.send(fresh);
    EXPECT_EQ(reply.recv(), "answer");
  }
  requests.close();
}

GOROUTINE_TEST(chan, may_be_destroyed_as_soon_as_recv_returns) {
  const int rounds = scaled(4000);
  int received = 0;
  for (int round = 0; round < rounds; ++round) {
    const auto channel = std::make_unique<weft::chan<int>>(round % 2);
    weft::go([borrowed = channel.get()] { borrowed->send(1); });
    received += channel->recv().value_or(0);
  }
  EXPECT_EQ(received, rounds);
}

GOROUTINE_TEST_ON(chan, a_refused_value_stays_with_its_sender, 1) {
  const weft::chan<std::unique_ptr<int>> channel;
  auto value = std::make_unique<int>(1);
  const auto offer = [&] { return channel.try_send(std::move(value)); };
  EXPECT_FALSE(offer());
  EXPECT_NE(value, nullptr);
}

GOROUTINE_TEST_ON(chan, a_refused_value_whose_move_may_throw_stays_with_its_sender, 1) {
  struct record {
    const std::string key = "key";  // Is copied by a move, and forbids assignment.
    std::unique_ptr<int> payload = std::make_unique<int>(1);
  };
  const weft::chan<record> channel;
  record value;
  const auto offer = [&] { return channel.try_send(std::move(value)); };
  EXPECT_FALSE(offer());
  EXPECT_NE(value.payload, nullptr);
}

GOROUTINE_TEST(chan, constructs_and_destroys_exactly) {
  for (const int capacity : capacities) {
    census objects;
    const weft::chan<tracked> channel(capacity);
    crowd(2, [&](int side) {
      for (int value = 0; value < 50; ++value) {
        if (side == 0) {
          const tracked original(objects, value);
          channel.send(original);
          channel.send(tracked(objects, value));
          EXPECT_EQ(original.value(), value);
        } else {
          for (int copy = 0; copy < 2; ++copy) {
            const auto received = channel.recv();
            EXPECT_TRUE(received && received->value() == value);
          }
        }
      }
    });
    EXPECT_EQ(objects.alive.get(), 0);
    EXPECT_EQ(objects.copies.get(), 50);
    EXPECT_EQ(objects.relocated.get(), 0);
  }
}

GOROUTINE_TEST_ON(chan, the_last_handle_destroys_what_is_buffered, 1) {
  census objects;
  {
    const weft::chan<tracked> channel(4);
    EXPECT_EQ(objects.alive.get(), 0);
    for (int value = 0; value < 6; ++value) {
      channel.send(tracked(objects));
      if (value < 3) channel.recv();
    }
    channel.close();
    EXPECT_EQ(objects.alive.get(), 3);
  }
  EXPECT_EQ(objects.alive.get(), 0);
}

template <std::size_t Size, std::size_t Alignment>
void expect_elements_arrive_intact() {
  struct alignas(Alignment) element {
    std::array<unsigned char, Size> bytes{};
    bool always_aligned = is_aligned(this);
    explicit element(int fill) { bytes.fill(fill); }
    element(const element& other)
        : bytes(other.bytes), always_aligned(other.always_aligned && is_aligned(this)) {}
    element& operator=(const element&) = delete;
  };
  for (const int capacity : capacities) {
    const weft::chan<element> channel(capacity);
    weft::go([=] {
      for (int fill = 0; fill < 8; ++fill) channel.send(element(fill));
    });
    for (int fill = 0; fill < 8; ++fill) {
      const auto received = channel.recv();
      EXPECT_TRUE(received && received->always_aligned && received->bytes == element(fill).bytes)
          << Size << " bytes aligned to " << Alignment;
    }
  }
}

GOROUTINE_TEST(chan, carries_large_and_over_aligned_values) {
  expect_elements_arrive_intact<2, 1>();
  expect_elements_arrive_intact<8, 256>();
  expect_elements_arrive_intact<40'000, 8>();
}

// Has no move constructor, and its copy throws when the shared fuse burns down.
struct fragile {
  tracked life;
  int* fuse;
  fragile(census& objects, int value, int& copies_left)
      : life(objects, value), fuse(&copies_left) {}
  fragile(const fragile& other) : life(other.life), fuse(other.fuse) {
    if ((*fuse)-- == 0) throw failure{1};
  }
};

// Whichever copy throws, one side sees the exception, and the channel goes on working.
void expect_recovery_from_a_throw(int capacity, bool receiver_first, int fuse) {
  census objects;
  {
    const weft::chan<fragile> channel(capacity);
    counter thrown;
    std::vector<int> received;
    const std::function<void()> sender = [&] {
      for (int value = 0; value < 8; ++value) {
        thrown.add_if(code_thrown_by([&] { channel.send(fragile(objects, value, fuse)); }) == 1);
      }
      channel.close();
    };
    const std::function<void()> receiver = [&] {
      const auto drain = [&] {
        while (const auto value = channel.recv()) received.push_back(value->life.value());
      };
      while (code_thrown_by(drain) == 1) thrown.add(1);
    };
    weft::wait_group group;
    go_until_blocked(group, receiver_first ? receiver : sender);
    go_until_blocked(group, receiver_first ? sender : receiver);
    group.wait();
    EXPECT_EQ(thrown.get(), 1);
    EXPECT_GE(received.size(), 7U);
    EXPECT_EQ(std::ranges::adjacent_find(received, std::greater_equal()), received.end());
  }
  EXPECT_EQ(objects.alive.get(), 0);
}

GOROUTINE_TEST_ON(chan, survives_a_throwing_copy, 1) {
  for (const int capacity : capacities) {
    for (int fuse = 0; fuse < 8; ++fuse) {
      expect_recovery_from_a_throw(capacity, true, fuse);
      expect_recovery_from_a_throw(capacity, false, fuse);
    }
  }
}

GOROUTINE_TEST(chan, an_element_may_use_a_deep_stack_and_block_when_moved) {
  struct sleepy {
    int value;
    explicit sleepy(int initial) : value(initial) {}
    sleepy(sleepy&& other) noexcept : value(other.value) {
      at_depth(100, [] { weft::sleep_for(10us); });
    }
  };
  for (const int capacity : capacities) {
    const weft::chan<sleepy> channel(capacity);
    counter sum;
    crowd(12, [&](int index) {
      if (index % 2 == 0) {
        channel.send(sleepy(index));
      } else if (const auto received = channel.recv()) {
        sum.add(received->value);
      }
    });
    EXPECT_EQ(sum.get(), 30);
  }
}

// Four senders and four receivers; every other one is a plain thread if `with_threads`.
void expect_each_value_once_and_in_order(int capacity, int each, bool with_threads) {
  constexpr int senders = 4;
  const weft::chan<std::pair<int, int>> channel(capacity);
  std::vector<counter> arrivals(static_cast<std::size_t>(senders) * each);
  counter out_of_order;
  counter finished;
  const auto take_part = [&](int index) {
    if (index < senders) {
      for (int value = 0; value < each; ++value) channel.send({index, value});
      if (finished.next() == senders - 1) channel.close();
      return;
    }
    std::array<int, senders> next{};
    for (const auto [sender, value] : channel) {
      out_of_order.add_if(value < next[sender]);
      next[sender] = value + 1;
      arrivals[(sender * each) + value].add(1);
    }
  };
  crowd(2 * senders, [&](int index) {
    if (with_threads && index % 2 == 0) {
      std::jthread(take_part, index).join();
    } else {
      take_part(index);
    }
  });
  EXPECT_EQ(out_of_order.get(), 0);
  EXPECT_TRUE(std::ranges::all_of(arrivals, [](const counter& times) { return times.get() == 1; }));
}

GOROUTINE_TEST(chan, many_goroutines_lose_and_reorder_nothing) {
  for (const int capacity : {0, 1, 64}) {
    expect_each_value_once_and_in_order(capacity, scaled(5000), false);
  }
}

GOROUTINE_TEST(chan, plain_threads_and_goroutines_mix_at_both_ends) {
  for (const int capacity : {0, 1, 64}) expect_each_value_once_and_in_order(capacity, 200, true);
}

GOROUTINE_TEST(chan, a_send_that_races_close_is_delivered_or_throws) {
  for (int round = 0; round < 60; ++round) {
    census objects;
    const weft::chan<tracked> channel(round % 3);
    counter sent;
    counter received;
    crowd(6, [&](int index) {
      if (index < 2) {
        while (channel.recv()) {
          if (received.next() == round) channel.close();
        }
        return;
      }
      const auto flood = [&] {
        for (;; sent.add(1)) channel.send(tracked(objects));
      };
      EXPECT_THROW(flood(), weft::channel_closed);
    });
    EXPECT_EQ(received.get(), sent.get());
    EXPECT_EQ(objects.alive.get(), 0);
  }
}

GOROUTINE_TEST(chan, polling_needs_no_yield) {
  const weft::chan<int> channel(1);
  counter sum;
  crowd(2, [&](int side) {
    for (int value = 1; value <= 10; ++value) {
      std::optional<int> received;
      while (side == 0 ? !channel.try_send(value) : !(received = channel.try_recv())) {
      }
      sum.add(received.value_or(0));
    }
  });
  EXPECT_EQ(sum.get(), 55);
}

}  // namespace
}  // namespace weft_test
