// select: which case runs, and what becomes of the values of those that do not.
#include <array>
#include <span>

#include "sync_support.hpp"

namespace weft_test {
namespace {

using weft::on_recv;
using weft::on_recv_any;
using weft::on_send;
using weft::on_stop;
using weft::on_timeout;
using weft::otherwise;
using weft::when;
using maybe_int = std::optional<int>;

TEST_ON_BOTH_HOSTS(select, runs_the_one_ready_case_and_gives_its_index) {
  const weft::chan<int> idle;
  const weft::chan<int> box(1);
  int handled = 0;
  const auto step = [&] {
    return weft::select(on_recv(idle, [&](maybe_int) { handled = -1; }),
                        on_recv(box, [&](maybe_int value) { handled += *value; }),
                        on_send(box, 40, [&] { handled += 2; }), otherwise([&] { handled = -1; }));
  };
  EXPECT_EQ(step(), 2U);
  EXPECT_EQ(step(), 1U);
  EXPECT_EQ(handled, 42);
  EXPECT_EQ(weft::select(otherwise(), on_recv(idle), on_send(idle, 1), on_timeout(0s)), 0U);
}

TEST_ON_BOTH_HOSTS(select, a_close_ends_a_receive_and_makes_a_send_throw) {
  const weft::chan<int> source;
  const weft::chan<int> sink;
  weft::go([=] {
    weft::sleep_for(1ms);
    source.close();
    weft::sleep_for(1ms);
    sink.close();
  });
  for (int round = 0; round < 2; ++round) {
    maybe_int received = 1;
    weft::select(on_recv(source, [&](maybe_int value) { received = value; }));
    EXPECT_FALSE(received);
    EXPECT_THROW(weft::select(on_send(sink, 1)), weft::channel_closed);
  }
}

TEST_ON_BOTH_HOSTS(select, the_soonest_limit_wins_and_is_never_early) {
  const weft::chan<int> idle;
  EXPECT_TRUE(gives_up_on_time([&](auto limit) {
    return weft::select(on_timeout(never), on_timeout(limit),
                        on_timeout(steady_clock::now() + never), on_recv(idle)) != 1;
  }));
  EXPECT_TRUE(gives_up_on_time([&](auto limit) {
    return weft::select(on_timeout(never), on_timeout(steady_clock::now() + limit)) != 1;
  }));
  EXPECT_EQ(weft::select(on_timeout(std::chrono::hours::max()), on_timeout(-1s)), 1U);
  EXPECT_EQ(weft::select(on_recv(idle), on_timeout(steady_clock::time_point::min())), 1U);
  EXPECT_EQ(weft::select(on_recv(idle), on_timeout(std::chrono::system_clock::now() + 1ms)), 1U);
  idle.close();
  EXPECT_EQ(weft::select(on_timeout(-1s), on_recv(idle)), 1U);
}

TEST_ON_BOTH_HOSTS(select, a_stop_is_seen_before_and_during_the_wait) {
  for (int round = 0; round < scaled(400); ++round) {
    std::stop_source source;
    weft::go([source]() mutable { source.request_stop(); });
    ASSERT_EQ(weft::select(on_stop({}), on_stop(source.get_token()), on_timeout(never)), 1U);
    ASSERT_EQ(weft::select(on_stop({}), on_stop(source.get_token()), otherwise()), 1U);
  }
}

GOROUTINE_TEST_ON(select, a_disabled_case_is_never_chosen, 1) {
  const weft::chan<int> box(2);
  box.send(1);
  EXPECT_EQ(weft::select(when(false, on_recv(box)), when(false, on_send(box, 2)),
                         when(false, otherwise()), when(false, on_timeout(0s)),
                         when(true, on_timeout(1ms))),
            4U);
  EXPECT_EQ(box.size(), 1U);
}

// The bounds are over seven standard deviations wide.
TEST_ON_BOTH_HOSTS(select, ready_cases_are_equally_likely_whatever_came_before) {
  const weft::chan<int> idle;
  const weft::chan<int> ready;
  ready.close();
  const std::array set{idle, ready, ready};
  std::array<int, 16> pairs{};
  std::size_t last = 0;
  for (int round = 0; round < 16'000; ++round) {
    std::size_t chosen = 0;
    weft::select(on_recv(ready), on_recv(idle),
                 on_recv_any(set, [&](std::size_t index, maybe_int) { chosen = index; }),
                 on_recv(ready, [&](maybe_int) { chosen = 3; }));
    ++pairs.at((4 * std::exchange(last, chosen)) + chosen);
  }
  for (const int count : pairs) EXPECT_NEAR(count, 1000, 300);
}

TEST_ON_BOTH_HOSTS(select, takes_a_set_of_any_size) {
  for (const std::size_t size : {0, 1, 16, 17, 18, 19, 200}) {
    const std::vector<weft::chan<int>> set(size);
    weft::go([set] {
      for (int index = 0; const auto& each : set) each.send(index++);
    });
    for (std::size_t expected = 0; expected < size; ++expected) {
      std::pair<std::size_t, maybe_int> received;
      const auto keep = [&](std::size_t index, maybe_int value) { received = {index, value}; };
      ASSERT_EQ(weft::select(on_timeout(never), on_recv_any(std::span(set), keep)), 1U);
      ASSERT_EQ(received, std::pair(expected, maybe_int(expected)));
    }
    EXPECT_EQ(weft::select(on_recv_any(set), on_timeout(100us)), 1U);
  }
}

TEST_ON_BOTH_HOSTS(select, may_name_a_channel_twice_but_is_not_its_own_partner) {
  const weft::chan<int> shared;
  EXPECT_EQ(weft::select(on_send(shared, 1), on_recv(shared), on_timeout(1ms)), 2U);

  // Only selects meet here, so each exchange uses up one turn at both ends.
  counter balance;
  const int turns = scaled(2000);
  const auto trade = [&] {
    const auto received = [&](maybe_int value) { balance.add(-*value); };
    for (int turn = 1; turn <= turns; ++turn) {
      const auto sent = [&] { balance.add(turn); };
      weft::select(on_recv(shared, received), on_send(shared, turn, sent),
                   on_recv(shared, received), on_send(shared, turn, sent));
    }
  };
  weft::task<void> partner = weft::spawn(trade);
  trade();
  partner.get();
  EXPECT_EQ(balance.get(), 0);
}

GOROUTINE_TEST_ON(select, a_waiter_that_leaves_keeps_the_rest_in_order, 1) {
  const weft::chan<int> source;
  const weft::chan<int> leave;
  std::array<int, 7> received{};
  weft::wait_group group;
  for (std::size_t index = 0; index < received.size(); ++index) {
    go_until_blocked(group, [&, index] {
      weft::select(on_recv(source, [&](maybe_int value) { received.at(index) = *value; }),
                   when(index % 3 == 0, on_recv(leave)));
    });
  }
  leave.close();
  weft::sleep_for(1ms);
  for (int value = 1; value <= 4; ++value) source.send(value);
  group.wait();
  EXPECT_EQ(received, (std::array{0, 1, 2, 0, 3, 4, 0}));
}

GOROUTINE_TEST_ON(select, a_handler_may_throw_or_select_again, 1) {
  census count;
  const weft::chan<tracked> box(1);
  const auto refuse = [](std::optional<tracked> value) { throw failure{value->value()}; };
  const auto take_back = [&] { weft::select(on_recv(box, refuse)); };
  EXPECT_EQ(code_thrown_by([&] { weft::select(on_send(box, tracked(count, 7), take_back)); }), 7);
  EXPECT_EQ(count.alive.get(), 0);
}

// NOLINTBEGIN(bugprone-use-after-move): what is left is the subject.

template <bool MayThrow>
void offer_one_value_to_two_channels() {
  census count;
  const weft::chan<parcel<MayThrow>> full;
  const weft::chan<parcel<MayThrow>> roomy(1);
  parcel<MayThrow> value(count, 7);
  EXPECT_EQ(weft::select(on_send(full, value), on_send(roomy, parcel<MayThrow>(count, 1))), 1U);
  EXPECT_EQ(value.value(), 7);
  EXPECT_EQ(weft::select(on_send(full, value), on_send(roomy, value), on_timeout(1us)), 2U);
  EXPECT_EQ(value.value(), 7);
  EXPECT_EQ(roomy.recv()->value(), 1);
  EXPECT_EQ(weft::select(on_send(full, std::move(value)), on_send(roomy, std::move(value))), 1U);
  EXPECT_EQ(roomy.recv()->value(), 7);
}

GOROUTINE_TEST_ON(select, one_value_may_be_offered_twice, 1) {
  offer_one_value_to_two_channels<false>();
}

GOROUTINE_TEST_ON(select, one_value_whose_move_may_throw_may_be_offered_twice, 1) {
  offer_one_value_to_two_channels<true>();
}

GOROUTINE_TEST_ON(select, a_value_that_needs_converting_is_intact_unless_chosen, 1) {
  const weft::chan<std::unique_ptr<const int>> full;
  auto value = std::make_unique<int>(7);
  EXPECT_EQ(weft::select(on_send(full, std::move(value)), otherwise()), 1U);
  EXPECT_NE(value, nullptr);
}

// NOLINTEND(bugprone-use-after-move)

GOROUTINE_TEST_ON(select, an_lvalue_that_can_be_copied_is_copied, 1) {
  census count;
  const weft::chan<tracked> box(1);
  tracked value(count, 7);
  weft::select(on_send(box, value));
  EXPECT_EQ(value.value(), 7);
  EXPECT_EQ(box.recv()->value(), 7);
  EXPECT_EQ(count.copies.get(), 1);
}

// Its moves throw when they have burnt a shared fuse down.
struct brittle {
  brittle(census& owner, int& shared_fuse) : shell(owner), fuse(&shared_fuse) {}
  // NOLINTBEGIN(performance-noexcept-move-constructor)
  brittle(brittle&& other) : shell(std::move(other.shell)), fuse(other.fuse) { burn(); }
  brittle& operator=(brittle&& /*other*/) {
    burn();
    return *this;
  }
  // NOLINTEND(performance-noexcept-move-constructor)
  void burn() const {
    if (--*fuse == 0) throw failure{1};
  }

  tracked shell;
  int* fuse;
};

GOROUTINE_TEST_ON(select, leaks_nothing_whichever_move_throws, 1) {
  for (int length = 1, fuse = 0; fuse <= 0; ++length) {
    census count;
    fuse = length;
    const int code = code_thrown_by([&] {
      const weft::chan<brittle> full;
      const weft::chan<brittle> box(1);
      brittle kept(count, fuse);
      weft::select(on_send(full, kept), on_send(box, brittle(count, fuse)));
      weft::select(on_send(full, kept), on_recv(box));
    });
    EXPECT_EQ(code, fuse <= 0 ? 1 : -1) << "move " << length;
    EXPECT_EQ(count.alive.get(), 0) << "move " << length;
  }
}

}  // namespace
}  // namespace weft_test
