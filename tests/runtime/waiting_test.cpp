// Waiting for other goroutines with wait_group, and for time with the sleeps.
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <limits>
#include <memory>
#include <thread>
#include <vector>

#include "support.hpp"

namespace weft_test {
namespace {

THREAD_TEST(wait_group, waits_for_every_done_and_can_be_reused) {
  weft::wait_group group;
  group.wait();
  counter finished;
  for (int round = 1; round <= 50; ++round) {
    group.add(10);
    for (int index = 0; index < 10; ++index) {
      weft::go([&] {
        weft::yield();
        finished.add(1);
        group.done();
      });
    }
    group.wait();
    ASSERT_EQ(finished.get(), 10 * round);
  }
}

GOROUTINE_TEST(wait_group, releases_every_waiter_and_none_early) {
  weft::wait_group gate;
  gate.add(3);
  counter released;
  weft::wait_group waiters;
  const auto pass = [&] {
    gate.wait();
    released.add(1);
  };
  for (int index = 0; index < 20; ++index) waiters.go(pass);
  std::jthread thread(pass);
  gate.add(-2);
  weft::sleep_for(2ms);
  EXPECT_EQ(released.get(), 0);
  gate.done();
  waiters.wait();
  thread.join();
  EXPECT_EQ(released.get(), 21);
}

GOROUTINE_TEST(wait_group, members_may_add_members) {
  weft::wait_group group;
  counter finished;
  std::function<void(int)> branch = [&](int levels) {
    for (int side = 0; side < 2 && levels > 0; ++side)
      group.go([&, levels] { branch(levels - 1); });
    finished.add(1);
  };
  branch(8);
  group.wait();
  EXPECT_EQ(finished.get(), 511);
}

GOROUTINE_TEST(wait_group, go_destroys_the_closure_before_wait_returns) {
  census objects;
  weft::wait_group group;
  const auto slowly = [](const tracked* object) {
    weft::sleep_for(1ms);
    delete object;
  };
  group.go([held = std::unique_ptr<tracked, decltype(slowly)>(new tracked(objects))] {});
  group.wait();
  EXPECT_EQ(objects.alive.get(), 0);
}

// Overwrites each group as soon as its wait returns, and counts those written to afterwards.
long late_writes_to_groups(int rounds) {
  struct alignas(weft::wait_group) slot {
    std::array<unsigned char, sizeof(weft::wait_group)> bytes;
  };
  slot poison{};
  poison.bytes.fill(0xA5);
  std::vector<slot> slots(rounds);
  weft::wait_group everyone;
  for (slot& place : slots) {
    auto* group = new (&place) weft::wait_group;
    group->add(2);
    for (int index = 0; index < 2; ++index) everyone.go([group] { group->done(); });
    group->wait();
    std::destroy_at(group);
    new (&place) slot(poison);
  }
  everyone.wait();
  return std::ranges::count_if(slots,
                               [&](const slot& place) { return place.bytes != poison.bytes; });
}

THREAD_TEST(wait_group, may_be_destroyed_as_soon_as_wait_returns) {
  EXPECT_EQ(late_writes_to_groups(300), 0);
  EXPECT_EQ(weft::run([] { return late_writes_to_groups(scaled(10'000)); }), 0);
}

// Turns an exception into death, so that either way of reporting must carry a clear message.
void finish_too_often(int added) noexcept {
  weft::wait_group group;
  group.add(added);
  group.done();
  group.done();
}

THREAD_TEST_ON(wait_group, a_negative_count_is_a_clear_error, 1) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  EXPECT_DEATH(finish_too_often(1), "wait_group");
  EXPECT_DEATH(weft::run([] { finish_too_often(-1); }), "wait_group");
}

template <class Duration>
bool sleeps_long_enough(Duration duration) {
  const auto start = steady_clock::now();
  weft::sleep_for(duration);
  return steady_clock::now() - start >= duration;
}

THREAD_TEST(sleep, is_never_early) {
  counter early;
  const auto try_sleeps = [&](int index) {
    for (int round = 0; round < 4; ++round) {
      const auto duration = 1ns + (7us * index * round);
      early.add_if(!sleeps_long_enough(duration));
      const auto deadline = steady_clock::now() + duration;
      weft::sleep_until(deadline);
      early.add_if(steady_clock::now() < deadline);
    }
  };
  crowd(100, try_sleeps);
  try_sleeps(30);
  EXPECT_EQ(early.get(), 0);
}

GOROUTINE_TEST_ON(sleep, takes_any_unit_and_representation, 1) {
  using std::chrono::duration;
  EXPECT_TRUE(sleeps_long_enough(duration<double>(0.0015)));
  EXPECT_TRUE(sleeps_long_enough(duration<float, std::milli>(0.7F)));
  EXPECT_TRUE(sleeps_long_enough(duration<long, std::pico>(300'000'001)));
  EXPECT_TRUE(sleeps_long_enough(duration<unsigned char, std::ratio<1, 3000>>(2)));
  const auto deadline = steady_clock::now() + duration<double, std::milli>(1.5);
  weft::sleep_until(deadline);
  EXPECT_GE(steady_clock::now(), deadline);
}

THREAD_TEST_ON(sleep, returns_at_once_for_the_past, 1) {
  counter returned;
  const auto sleep_into_the_past = [&] {
    weft::sleep_for(0s);
    weft::sleep_for(-1h);
    weft::sleep_for(std::chrono::nanoseconds::min());
    weft::sleep_for(std::chrono::hours::min());
    weft::sleep_for(std::chrono::duration<double>(-std::numeric_limits<double>::infinity()));
    weft::sleep_until(steady_clock::time_point());
    weft::sleep_until(steady_clock::time_point::min());
    returned.add(1);
  };
  sleep_into_the_past();
  weft::run(sleep_into_the_past);
  EXPECT_EQ(returned.get(), 2);
}

// These sleepers never end, so they need a process of their own. Exits with how many woke.
[[noreturn]] void exit_after_endless_sleeps() {
  using std::chrono::duration;
  counter woken;
  const auto start = [&](auto length) {
    const auto sleeper = [&woken, length] {
      if constexpr (requires { length.count(); }) {
        weft::sleep_for(length);
      } else {
        weft::sleep_until(length);
      }
      woken.add(1);
    };
    weft::go(sleeper);
    std::thread(sleeper).detach();
  };
  start(std::chrono::nanoseconds::max());
  start(std::chrono::hours::max());
  start(duration<std::uint64_t, std::nano>::max());
  start(duration<double>(1e30));
  start(duration<double>(std::numeric_limits<double>::infinity()));
  start(steady_clock::time_point::max());
  start(std::chrono::time_point<steady_clock, std::chrono::hours>::max());
  weft::run([] { weft::sleep_for(30ms); });
  _exit(static_cast<int>(woken.get()));
}

THREAD_TEST_ON(sleep, huge_durations_do_not_wrap_round, 2) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  EXPECT_EXIT(exit_after_endless_sleeps(), testing::ExitedWithCode(0), "");
}

// The lead widens until a stalled machine cannot be to blame.
GOROUTINE_TEST(sleep, an_earlier_deadline_does_not_wait_for_a_later_one) {
  counter late_woke;
  weft::wait_group group;
  bool overtook = false;
  for (auto lead = 10ms; !overtook && lead < 10s; lead *= 2) {
    const long before = late_woke.get();
    group.go([&] {
      weft::sleep_for(lead);
      late_woke.add(1);
    });
    weft::sleep_for(1ms);
    weft::sleep_for(1ms);
    overtook = late_woke.get() == before;
    group.wait();
  }
  EXPECT_TRUE(overtook);
}

// A stalled machine may let several deadlines pass at once, so the spacing widens until it cannot.
GOROUTINE_TEST_ON(sleep, sleepers_wake_in_deadline_order, 1) {
  constexpr int count = 8;
  std::vector<long> places(count);
  bool in_order = false;
  for (auto spacing = 2ms; !in_order && spacing < 1s; spacing *= 2) {
    const auto start = steady_clock::now();
    counter woken;
    crowd(count, [&](int index) {
      const int rank = (index * 3) % count;
      weft::sleep_until(start + (spacing * (rank + 1)));
      places[rank] = woken.next();
    });
    in_order = std::ranges::is_sorted(places);
  }
  EXPECT_TRUE(in_order) << testing::PrintToString(places);
}

GOROUTINE_TEST(sleep, many_sleepers_need_no_threads) {
  const auto threads_before = weft::stats().threads;
  const int count = scaled(20'000);
  counter on_time;
  crowd(count, [&](int index) { on_time.add_if(sleeps_long_enough(5ms + (index % 97 * 50us))); });
  EXPECT_EQ(on_time.get(), count);
  EXPECT_LT(weft::stats().threads, threads_before + 50);
}

}  // namespace
}  // namespace weft_test
