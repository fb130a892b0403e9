// task, task_group and ticker.
#include <stdexcept>

#include "sync_support.hpp"

namespace weft_test {
namespace {

void block() { weft::sleep_for(never); }

TEST_ON_BOTH_HOSTS(task, gives_a_value_a_reference_or_an_exception_once) {
  auto moved = weft::spawn([](std::unique_ptr<int> own) { return own; }, std::make_unique<int>(7));
  EXPECT_EQ(*moved.get(), 7);
  EXPECT_FALSE(moved.valid());
  EXPECT_THROW(moved.get(), std::logic_error);
  int target = 0;
  EXPECT_EQ(&weft::spawn([&]() -> int& { return target; }).get(), &target);
  weft::task<void> failing = weft::spawn([] { throw failure{3}; });
  EXPECT_EQ(code_thrown_by([&] { failing.get(); }), 3);
  EXPECT_FALSE(failing.valid());
}

TEST_ON_BOTH_HOSTS(task, is_ready_only_once_it_has_ended) {
  const weft::chan<int> input;
  auto first = weft::spawn([=] { return *input.recv(); });
  weft::task<int> second = std::move(first);
  EXPECT_FALSE(second.ready());
  input.send(7);
  second.wait();
  EXPECT_TRUE(second.ready());
  EXPECT_EQ(second.get(), 7);
}

TEST_ON_BOTH_HOSTS(task, dropping_it_waits_and_destroys_all_that_it_held) {
  census count;
  counter ended;
  const auto work = [&](const tracked& argument) {
    weft::yield();
    ended.add(1);
    if (argument.value() % 2 == 0) throw tracked(count);
    return tracked(count);
  };
  const int rounds = scaled(400);
  {
    weft::task<tracked> latest;
    for (int round = 0; round < rounds; ++round) {
      latest = weft::spawn(work, tracked(count, round));
      ASSERT_GE(ended.get(), round);
    }
  }
  EXPECT_EQ(ended.get(), rounds);
  EXPECT_EQ(count.alive.get(), 0);
}

TEST_ON_BOTH_HOSTS(task_group, waits_for_members_and_for_those_that_they_add) {
  weft::task_group group;
  counter leaves;
  const std::function<void(int)> branch = [&](int depth) {
    leaves.add_if(depth == 0);
    for (int child = 0; depth > 0 && child < 2; ++child) group.go(branch, depth - 1);
  };
  for (int use = 1; use <= 2; ++use) {
    group.go(branch, 6);
    group.wait();
    EXPECT_EQ(leaves.get(), 64 * use);
  }
  EXPECT_FALSE(group.get_stop_token().stop_requested());
}

TEST_ON_BOTH_HOSTS(task_group, the_first_exception_stops_the_rest_and_is_rethrown) {
  const weft::cancel_scope outer;
  weft::task_group group;
  group.go(block);
  group.go([] { weft::spawn(block).get(); });
  group.go(
      [](const std::stop_token& token, int code) {
        while (!token.stop_requested()) {
        }
        throw failure{code};
      },
      2);
  group.go([] { throw failure{1}; });
  EXPECT_EQ(code_thrown_by([&] { group.wait(); }), 1);
  EXPECT_FALSE(weft::current_stop_token().stop_requested());
}

TEST_ON_BOTH_HOSTS(task_group, runs_as_many_as_its_limit_and_no_more) {
  weft::task_group group;
  group.set_limit(3);
  counter started;
  counter running;
  peak most;
  for (int index = 0; index < 60; ++index) {
    group.go([&] {
      most.record(running.next() + 1);
      started.add(1);
      while (started.get() < 3) weft::sleep_for(50us);
      weft::sleep_for(50us);
      running.add(-1);
    });
  }
  group.wait();
  EXPECT_EQ(most.get(), 3);
  EXPECT_EQ(started.get(), 60);
}

GOROUTINE_TEST_ON(task_group, a_higher_limit_frees_a_blocked_go, 1) {
  const weft::chan<int> meeting;
  weft::task_group group;
  group.set_limit(1);
  group.go([&] { meeting.send(1); });
  weft::wait_group starter;
  go_until_blocked(starter, [&] { group.go([&] { EXPECT_EQ(meeting.recv(), 1); }); });
  EXPECT_FALSE(starter.finished());
  group.set_limit(2);
  starter.wait();
  group.wait();
}

GOROUTINE_TEST_ON(task_group, a_go_that_throws_gives_its_place_back, 1) {
  struct uncopyable {
    uncopyable() = default;
    uncopyable(const uncopyable& /*other*/) { throw failure{1}; }
    void operator()() const {}
  };
  weft::task_group group;
  group.set_limit(1);
  for (int round = 0; round < 2; ++round) {
    EXPECT_EQ(code_thrown_by([&] { group.go(uncopyable()); }), 1);
  }
  group.wait();
}

TEST_ON_BOTH_HOSTS(task_group, its_destructor_waits_and_stops_members_only_when_unwinding) {
  std::errc outcome = std::errc::io_error;
  const auto sleep = [&](steady_clock::duration length) {
    outcome = interruption_of([=] { weft::sleep_for(length); });
  };
  weft::task_group().go(sleep, 1ms);
  EXPECT_EQ(outcome, std::errc{});
  code_thrown_by([&] {
    weft::task_group group;
    group.go(sleep, never);
    throw failure{};
  });
  EXPECT_EQ(outcome, std::errc::operation_canceled);
}

TEST_ON_BOTH_HOSTS(task_group, a_member_is_bound_by_the_group_and_by_the_scope_of_its_go) {
  weft::task_group group;
  const weft::chan<std::errc> outcomes(2);
  for (const steady_clock::duration limit : {1ms, std::chrono::milliseconds(never)}) {
    const weft::cancel_scope scope(limit);
    group.go([&] { outcomes.try_send(interruption_of(block)); });
  }
  EXPECT_EQ(outcomes.recv(), std::errc::timed_out);
  group.request_stop();
  EXPECT_EQ(outcomes.recv(), std::errc::operation_canceled);
}

TEST_ON_BOTH_HOSTS(ticker, no_tick_is_early) {
  const auto start = steady_clock::now();
  const weft::ticker ticker(300us);
  for (int tick = 1; tick <= 20; ++tick) {
    const steady_clock::time_point time = *ticker.channel().recv();
    EXPECT_GE(time, start + tick * 300us);
    EXPECT_LE(time, steady_clock::now());
  }
}

TEST_ON_BOTH_HOSTS(ticker, ticks_do_not_pile_up_or_outlast_a_stop_or_reset) {
  weft::ticker ticker(100us);
  const auto& ticks = ticker.channel();
  for (const bool stops : {true, false}) {
    EXPECT_TRUE(eventually([&] { return ticks.size() != 0; }));
    weft::sleep_for(2ms);
    EXPECT_EQ(ticks.size(), 1U);
    stops ? ticker.stop() : ticker.reset(std::chrono::hours::max());
    EXPECT_EQ(weft::select(weft::on_recv(ticks), weft::on_timeout(2ms)), 1U);
    ticker.reset(100us);
  }
  EXPECT_THROW(ticker.reset(0s), std::invalid_argument);
  EXPECT_THROW(weft::ticker(-1s), std::invalid_argument);
  EXPECT_TRUE(ticks.recv());
}

TEST_ON_BOTH_HOSTS(ticker, outlives_the_scope_that_it_was_made_in) {
  std::optional<weft::ticker> ticker;
  {
    const weft::cancel_scope scope(0s);
    ticker.emplace(never).reset(100us);
  }
  EXPECT_TRUE(ticker->channel().recv());
}

}  // namespace
}  // namespace weft_test
