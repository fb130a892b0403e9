// Sharing Ps and threads: stealing, fairness, resizing, hand-off and the thread limit.
#include <pthread.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <string>
#include <thread>
#include <vector>

#include "foreign.hpp"
#include "support.hpp"

namespace weft_test {
namespace {

long thread_count() { return static_cast<long>(weft::stats().threads); }

// Counts the goroutines that hold a P at the same moment.
class occupancy {
 public:
  void visit() {
    const weft::no_preempt hold;
    most_.record(inside_.next() + 1);
    compute(50'000);
    inside_.add(-1);
  }
  [[nodiscard]] long most() const { return most_.get(); }

 private:
  counter inside_;
  peak most_;
};

GOROUTINE_TEST(scheduler, runs_exactly_max_procs_goroutines_at_once) {
  const int procs = weft::max_procs();
  spin_barrier all_running(procs);
  crowd(procs, [&](int) {
    const weft::no_preempt hold;
    all_running.meet();
  });
  occupancy running;
  crowd(200, [&](int) { running.visit(); });
  EXPECT_LE(running.most(), procs);
}

GOROUTINE_TEST(scheduler, an_overflowing_queue_runs_everything_once) {
  std::vector<counter> runs(3000);
  weft::wait_group group;
  {
    const weft::no_preempt hold;
    for (counter& slot : runs) group.go([&slot] { slot.add(1); });
  }
  group.wait();
  EXPECT_TRUE(std::ranges::all_of(runs, [](const counter& slot) { return slot.get() == 1; }));
}

GOROUTINE_TEST_ON(scheduler, a_spawner_that_cannot_be_preempted_lets_no_child_go_first, 1) {
  counter begun;
  weft::wait_group group;
  {
    const weft::no_preempt shield;
    for (int child = 0; child < 10'000; ++child) group.go([&] { begun.add(1); });
    EXPECT_EQ(begun.get(), 0);
  }
  group.wait();
}

// The pair keeps to one P for long enough to go solo, and then a thread and a thief want what
// it has.
GOROUTINE_TEST(scheduler, nothing_is_lost_when_a_proc_that_kept_to_itself_is_disturbed) {
  const weft::chan<long> box(4);
  const long rounds = scaled(400'000);
  counter stop;
  counter side_jobs;
  weft::wait_group group;
  const auto pass_through = [&] {
    box.send(1);
    return *box.recv();
  };
  std::thread outsider([&] {
    while (stop.get() == 0) {
      std::this_thread::sleep_for(1500us);
      EXPECT_EQ(pass_through(), 1);
    }
  });
  const weft::chan<long> ball;
  group.go([&] {
    for (long round = 0; round < rounds; ++round) {
      ball.send(pass_through());
      if (round % 20'000 == 0) crowd(300, [&](int) { side_jobs.add(1); });
    }
    ball.close();
  });
  long received = 0;
  for (const long value : ball) received += value;
  group.wait();
  stop.add(1);
  outsider.join();
  EXPECT_EQ(received, rounds);
  EXPECT_EQ(side_jobs.get(), rounds / 20'000 * 300);
  EXPECT_EQ(box.size(), 0U);
}

GOROUTINE_TEST_ON(scheduler, idle_procs_steal_a_whole_queue, 2, 8) {
  const auto before = weft::stats().steals;
  for (const int count : {1, 2, 100}) {
    counter finished;
    const weft::no_preempt hold;
    for (int index = 0; index < count; ++index) weft::go([&] { finished.add(1); });
    finished.spin_until(count);
  }
  EXPECT_GT(weft::stats().steals, before);
}

GOROUTINE_TEST_ON(scheduler, timers_of_a_held_proc_fire_on_another, 2) {
  counter woken;
  weft::wait_group group;
  for (int round = 1; round <= 5; ++round) {
    for (int index = 0; index < 10; ++index) {
      group.go([&] {
        weft::sleep_for(2ms);
        woken.add(1);
      });
    }
    weft::yield();
    const weft::no_preempt hold;
    woken.spin_until(10L * round);
  }
  group.wait();
  EXPECT_EQ(woken.get(), 50);
}

GOROUTINE_TEST_ON(scheduler, yield_gives_every_other_goroutine_a_turn, 1) {
  constexpr int count = 300;
  counter arrived;
  peak yields;
  crowd(count, [&](int) {
    const weft::no_preempt only_yields_switch;
    arrived.add(1);
    long turns = 0;
    for (; arrived.get() < count; ++turns) weft::yield();
    yields.record(turns);
  });
  EXPECT_GT(yields.get(), 0);
}

// While `load` keeps the only P busy until told to stop, work from every source gets its turn.
void expect_no_starvation_under(const std::function<void(const counter& stop)>& load) {
  counter stop;
  counter served;
  weft::wait_group group;
  group.go([&] {
    group.go([&] { served.add(1); });  // Displaced from the run-next slot into the local queue.
    load(stop);
  });
  EXPECT_TRUE(eventually([&] { return served.get() == 1; })) << "the local queue starved";
  weft::run([&] {  // From a plain thread, so through the global queue.
    weft::sleep_for(1ms);
    weft::yield();
    stop.add(1);
  });
  group.wait();
}

THREAD_TEST_ON(scheduler, a_pair_trading_messages_starves_nobody, 1) {
  expect_no_starvation_under([](const counter& stop) {
    const weft::chan<int> ball;
    weft::go([=] {
      const weft::no_preempt only_blocking_switches;
      while (ball.recv()) ball.send(0);
    });
    const weft::no_preempt only_blocking_switches;
    while (stop.get() == 0) {
      ball.send(0);
      ball.recv();
    }
    ball.close();
  });
}

THREAD_TEST_ON(scheduler, a_chain_of_spawns_starves_nobody, 1) {
  expect_no_starvation_under([](const counter& stop) {
    weft::wait_group chain;
    const std::function<void()> link = [&] {
      if (stop.get() == 0) chain.go(std::cref(link));
    };
    link();
    chain.wait();
  });
}

THREAD_TEST_ON(scheduler, hogs_starve_nobody, 1) {
  expect_no_starvation_under(
      [](const counter& stop) { crowd(5, [&](int) { stop.spin_until(1); }); });
}

THREAD_TEST(scheduler, no_wake_up_is_lost_as_threads_go_idle) {
  int total = 0;
  for (int round = 0; round < 400; ++round) {
    total += weft::run([] { return 1; });
    compute(std::uint64_t{500} * round);
  }
  EXPECT_EQ(total, 400);
}

THREAD_TEST_ON(scheduler, set_max_procs_takes_effect_while_goroutines_run, 2) {
  counter stop;
  counter sent;
  counter received;
  const weft::chan<int> channel(2);
  weft::wait_group group;
  group.go([&] {
    crowd(16, [&](int index) {
      while (stop.get() == 0) {
        if (index == 0) stop.spin_until(1);
        if (index % 4 == 1) weft::sleep_for(100us);
        if (index % 4 == 2) usleep(100);
        channel.send(1);
        sent.add(1);
      }
    });
    channel.close();
  });
  group.go([&] {
    for (const int value : channel) received.add(value);
  });
  for (const int procs : {1, 8, 3, 1, 2, 16, 1}) {
    weft::set_max_procs(procs);
    EXPECT_EQ(weft::max_procs(), procs);
    occupancy running;
    crowd(30, [&](int) { running.visit(); });
    EXPECT_LE(running.most(), procs);
  }
  stop.add(1);
  group.wait();
  EXPECT_EQ(received.get(), sent.get());
}

GOROUTINE_TEST_ON(scheduler, goroutines_may_resize_at_the_same_time, 8) {
  counter resized;
  crowd(6, [&](int index) {
    for (int round = 0; round < 10; ++round) {
      weft::set_max_procs(1 + ((index + round) % 5));
      weft::sleep_for(50us);
      resized.add(1);
    }
  });
  EXPECT_EQ(resized.get(), 60);
  weft::set_max_procs(3);
  EXPECT_EQ(weft::max_procs(), 3);
}

GOROUTINE_TEST_ON(scheduler, resizing_works_from_a_goroutine_tied_to_its_thread, 8) {
  const auto shrink_and_grow = [] {
    const pid_t thread = gettid();
    for (const int procs : {1, 8, 2, 8}) weft::set_max_procs(procs);
    EXPECT_EQ(gettid(), thread);
  };
  crowd(6, [&](int index) {
    if (index % 2 == 0) {
      foreign::call(shrink_and_grow);
    } else {
      const weft::thread_pin pin;
      shrink_and_grow();
    }
  });
}

GOROUTINE_TEST_ON(scheduler, a_raw_read_does_not_stop_its_writer, 1) {
  std::array<int, 2> ends{};
  ASSERT_EQ(pipe(ends.data()), 0);
  const auto before = weft::stats().handoffs;
  weft::wait_group group;
  for (char sent = 'a'; sent <= 'j'; ++sent) {
    group.go([&] {
      weft::sleep_for(1ms);
      EXPECT_EQ(write(ends[1], &sent, 1), 1);
    });
    char received = 0;
    EXPECT_EQ(read(ends[0], &received, 1), 1);
    EXPECT_EQ(received, sent);
    group.wait();
  }
  EXPECT_GT(weft::stats().handoffs, before);
  for (const int end : ends) close(end);
}

GOROUTINE_TEST(scheduler, a_foreign_loop_gives_up_its_proc) {
  const int count = weft::max_procs() + 2;
  std::atomic<bool> all_arrived = false;
  counter arrived;
  crowd(count, [&](int) {
    if (arrived.next() == count - 1) all_arrived = true;
    foreign::spin_until(all_arrived);
  });
  EXPECT_EQ(arrived.get(), count);
}

GOROUTINE_TEST_ON(scheduler, returning_from_a_blocking_call_needs_a_proc, 1, 2) {
  occupancy running;
  crowd(12, [&](int) {
    for (int round = 0; round < 10; ++round) {
      usleep(300);
      running.visit();
    }
  });
  EXPECT_LE(running.most(), weft::max_procs());
}

// Returns only once `count` threads have been blocked in foreign code together.
void block_together(int count) {
  pthread_barrier_t barrier;
  pthread_barrier_init(&barrier, nullptr, count);
  crowd(count, [&](int) { pthread_barrier_wait(&barrier); });
  pthread_barrier_destroy(&barrier);
}

THREAD_TEST_ON(scheduler, threads_are_capped_and_then_retire, 2) {
  const long limit = std::max(thread_count(), 64L);
  weft::set_max_threads(static_cast<int>(limit));
  const int count = scaled(20'000);
  peak threads;
  counter finished;
  crowd(count, [&](int index) {
    finished.add_if(usleep(index < 200 ? 20'000 : 100) == 0);
    threads.record(thread_count());
  });
  EXPECT_EQ(finished.get(), count);
  EXPECT_LE(threads.get(), limit);
  EXPECT_GT(threads.get(), 8);

  // A trickle of work must not keep every thread alive.
  EXPECT_TRUE(eventually([] { return weft::run(thread_count) <= 8; })) << thread_count();
  block_together(20);
  EXPECT_GE(thread_count(), 20);
}

THREAD_TEST_ON(scheduler, a_deadlock_at_the_thread_limit_gives_way, 1) {
  const int limit = static_cast<int>(thread_count()) + 4;
  weft::set_max_threads(limit);
  testing::internal::CaptureStderr();
  block_together(limit + 1);
  const std::string message = testing::internal::GetCapturedStderr();
  EXPECT_NE(message.find("thread"), std::string::npos) << message;
}

}  // namespace
}  // namespace weft_test
