// mutex, shared_mutex, semaphore, condition_variable and call_once.
#include <array>
#include <mutex>
#include <shared_mutex>
#include <string>

#include "sync_support.hpp"

namespace weft_test {
namespace {

// Destroys an object that `peer` may still be leaving, and checks that its bytes are left alone.
template <class Object, class... Arguments>
void destroy_after_last_wait(const std::function<void(Object&, weft::wait_group& peer)>& use,
                             Arguments... arguments) {
  std::array<unsigned char, sizeof(Object)> poison{};
  poison.fill(0xa5);
  for (int round = 0; round < scaled(1000); ++round) {
    alignas(Object) auto bytes = poison;
    weft::wait_group peer;
    auto* object = new (bytes.data()) Object(arguments...);
    use(*object, peer);
    object->~Object();
    *opaque(&bytes) = poison;
    peer.wait();
    ASSERT_EQ(*opaque(&bytes), poison);
  }
}

// Holders stay inside long enough for others to queue, and for timed waiters to give up.
void contend(int most_holders, const std::function<bool(int, steady_clock::duration)>& acquire,
             const std::function<void()>& release) {
  counter inside;
  peak most;
  mixed_crowd(9, [&](int index) {
    for (int turn = 0; turn < scaled(400); ++turn) {
      while (!acquire(index, 1us * (turn % 50))) weft::yield();
      most.record(inside.next() + 1);
      if (turn % 16 == 0) weft::sleep_for(10us);
      inside.add(-1);
      release();
    }
  });
  EXPECT_LE(most.get(), most_holders);
}

GOROUTINE_TEST(mutex, excludes_goroutines_and_threads_while_some_give_up) {
  weft::mutex lock;
  const auto acquire = [&](int index, steady_clock::duration limit) {
    if (index % 2 == 0) return lock.try_lock_for(limit);
    lock.lock();
    return true;
  };
  contend(1, acquire, [&] { lock.unlock(); });
  EXPECT_TRUE(lock.try_lock());
}

TEST_ON_BOTH_HOSTS(mutex, timed_forms_wait_until_the_limit_or_the_unlock) {
  weft::mutex lock;
  EXPECT_TRUE(lock.try_lock_for(-1s));
  EXPECT_FALSE(lock.try_lock());
  EXPECT_FALSE(lock.try_lock_until(steady_clock::time_point::min()));
  EXPECT_TRUE(gives_up_on_time([&](auto limit) { return lock.try_lock_for(limit); }));
  EXPECT_TRUE(gives_up_on_time(
      [&](auto limit) { return lock.try_lock_until(steady_clock::now() + limit); }));
  const auto unlocker = weft::spawn([&] {
    weft::sleep_for(1ms);
    lock.unlock();
  });
  EXPECT_TRUE(lock.try_lock_for(std::chrono::hours::max()));
}

// The greedy ones block only while they hold the lock, so a waiter never finds it free.
TEST_ON_BOTH_HOSTS(mutex, no_waiter_starves) {
  weft::mutex lock;
  counter turns;
  counter stop;
  const auto be_greedy = [&] {
    const weft::no_preempt no_gaps;
    while (stop.get() == 0) {
      const std::scoped_lock guard(lock);
      turns.add(1);
      weft::sleep_for(200us);
    }
  };
  const std::array greedy{weft::spawn(be_greedy), weft::spawn(be_greedy)};
  for (int round = 0; round < 5; ++round) {
    const long before = turns.get();
    EXPECT_TRUE(eventually([&] { return turns.get() > before; }));
    const std::unique_lock guard(lock, 20s);
    EXPECT_TRUE(guard.owns_lock());
  }
  stop.add(1);
}

TEST_ON_BOTH_HOSTS(mutex, may_be_destroyed_after_the_last_unlock) {
  destroy_after_last_wait<weft::mutex>([](weft::mutex& lock, weft::wait_group& peer) {
    lock.lock();
    lock.try_lock_for(0s);  // Sends the unlock down its slow path.
    peer.go([&] { lock.unlock(); });
    while (!lock.try_lock()) weft::yield();
    lock.unlock();
  });
}

GOROUTINE_TEST(shared_mutex, a_writer_is_alone_while_some_give_up) {
  weft::shared_mutex lock;
  counter writers;
  counter readers;
  counter wrong;
  mixed_crowd(12, [&](int index) {
    for (int turn = 0; turn < scaled(300); ++turn) {
      const steady_clock::duration limit = index < 6 ? 1us * (turn % 50) : never;
      const bool writes = (index + turn) % 4 == 0;
      if (!(writes ? lock.try_lock_for(limit) : lock.try_lock_shared_for(limit))) continue;
      (writes ? writers : readers).add(1);
      if (turn % 8 == 0) weft::sleep_for(10us);
      wrong.add_if(writes ? writers.get() != 1 || readers.get() != 0 : writers.get() != 0);
      (writes ? writers : readers).add(-1);
      writes ? lock.unlock() : lock.unlock_shared();
    }
  });
  EXPECT_EQ(wrong.get(), 0);
  EXPECT_TRUE(lock.try_lock());
}

GOROUTINE_TEST_ON(shared_mutex, serves_in_order_and_neighbouring_readers_together, 1) {
  weft::shared_mutex lock;
  std::string order;
  weft::wait_group group;
  weft::mutex appending;
  weft::wait_group both_reading;
  both_reading.add(2);
  const auto write = [&] {
    const std::scoped_lock guard(lock);
    order += 'w';
  };
  const auto read = [&] {
    const std::shared_lock guard(lock);
    {
      const std::scoped_lock among_readers(appending);
      order += 'r';
    }
    if (!both_reading.finished()) both_reading.done();
    both_reading.wait();
  };
  lock.lock_shared();
  for (const char role : std::string("wrrwr")) {
    go_until_blocked(group, [&, role] { role == 'w' ? write() : read(); });
  }
  EXPECT_FALSE(lock.try_lock_shared());
  lock.unlock_shared();
  group.wait();
  EXPECT_EQ(order, "wrrwr");
}

GOROUTINE_TEST_ON(shared_mutex, a_writer_that_gives_up_lets_the_readers_behind_it_in, 1) {
  weft::shared_mutex lock;
  const std::shared_lock first(lock);
  weft::wait_group group;
  go_until_blocked(group, [&] { EXPECT_FALSE(lock.try_lock_for(20ms)); });
  const std::shared_lock second(lock, 20s);
  EXPECT_TRUE(second.owns_lock());
  group.wait();
}

TEST_ON_BOTH_HOSTS(shared_mutex, timed_forms_wait_until_the_limit) {
  weft::shared_mutex lock;
  EXPECT_TRUE(lock.try_lock_until(steady_clock::time_point::min()));
  EXPECT_TRUE(gives_up_on_time([&](auto limit) { return lock.try_lock_shared_for(limit); }));
  EXPECT_TRUE(gives_up_on_time(
      [&](auto limit) { return lock.try_lock_shared_until(steady_clock::now() + limit); }));
  lock.unlock();
  EXPECT_TRUE(lock.try_lock_shared_for(0s));
  EXPECT_TRUE(gives_up_on_time([&](auto limit) { return lock.try_lock_for(limit); }));
  EXPECT_TRUE(lock.try_lock_shared());
}

TEST_ON_BOTH_HOSTS(shared_mutex, may_be_destroyed_after_the_last_unlock) {
  destroy_after_last_wait<weft::shared_mutex>([](weft::shared_mutex& lock, weft::wait_group& peer) {
    lock.lock_shared();
    peer.go([&] { lock.unlock_shared(); });
    const std::scoped_lock guard(lock);
  });
}

GOROUTINE_TEST(semaphore, keeps_its_count_while_some_give_up) {
  weft::semaphore permits(3);
  const auto acquire = [&](int index, steady_clock::duration limit) {
    if (index % 2 == 0) return permits.try_acquire_for(limit);
    permits.acquire();
    return true;
  };
  contend(3, acquire, [&] { permits.release(); });
  int left = 0;
  while (permits.try_acquire()) ++left;
  EXPECT_EQ(left, 3);
}

GOROUTINE_TEST_ON(semaphore, a_release_serves_the_oldest_waiters_and_keeps_the_rest, 1) {
  weft::semaphore permits(0);
  const weft::chan<int> served(3);
  weft::wait_group group;
  for (int index = 0; index < 3; ++index) {
    go_until_blocked(group, [&, index] {
      permits.acquire();
      served.send(index);
    });
  }
  permits.release(0);
  permits.release();
  EXPECT_FALSE(permits.try_acquire());
  EXPECT_EQ(served.recv(), 0);
  permits.release(3);
  group.wait();
  EXPECT_TRUE(permits.try_acquire());
  EXPECT_FALSE(permits.try_acquire());
}

TEST_ON_BOTH_HOSTS(semaphore, timed_forms_wait_until_the_limit) {
  weft::semaphore permits(1);
  EXPECT_TRUE(permits.try_acquire_for(-1s));
  EXPECT_TRUE(gives_up_on_time([&](auto limit) { return permits.try_acquire_for(limit); }));
  EXPECT_TRUE(gives_up_on_time(
      [&](auto limit) { return permits.try_acquire_until(steady_clock::now() + limit); }));
}

TEST_ON_BOTH_HOSTS(semaphore, may_be_destroyed_as_soon_as_acquire_returns) {
  const auto use = [](weft::semaphore& permits, weft::wait_group& peer) {
    peer.go([&] { permits.release(); });
    while (!permits.try_acquire_for(2us)) weft::yield();
  };
  destroy_after_last_wait<weft::semaphore>(use, 0);
}

template <class Mutex>
void take_turns() {
  constexpr int players = 6;
  Mutex lock;
  weft::condition_variable changed;
  int turn = 0;
  const int rounds = scaled(200);
  mixed_crowd(players, [&](int index) {
    const auto is_my_turn = [&] { return turn % players == index; };
    for (int round = 0; round < rounds; ++round) {
      std::unique_lock guard(lock);
      if (index % 2 == 0) changed.wait(guard, is_my_turn);
      while (!changed.wait_for(guard, 20us, is_my_turn)) {
      }
      ++turn;
      changed.notify_all();
    }
  });
  EXPECT_EQ(turn, players * rounds);
}

GOROUTINE_TEST(condition_variable, loses_no_notification_with_any_lock) {
  take_turns<weft::mutex>();
  take_turns<std::mutex>();
}

GOROUTINE_TEST_ON(condition_variable, notify_one_wakes_only_the_oldest_waiter, 1) {
  weft::mutex lock;
  weft::condition_variable changed;
  const weft::chan<int> woken(3);
  weft::wait_group group;
  changed.notify_all();
  for (int index = 0; index < 3; ++index) {
    go_until_blocked(group, [&, index] {
      std::unique_lock guard(lock);
      if (changed.wait_for(guard, never) == std::cv_status::no_timeout) woken.send(index);
    });
  }
  for (int index = 0; index < 3; ++index) {
    weft::sleep_for(1ms);
    EXPECT_EQ(woken.size(), 0U);
    changed.notify_one();
    EXPECT_EQ(woken.recv(), index);
  }
  group.wait();
}

TEST_ON_BOTH_HOSTS(condition_variable, a_limit_or_a_stop_ends_the_wait_with_the_lock_held) {
  weft::mutex lock;
  weft::condition_variable changed;
  std::stop_source source;
  const std::stop_token token = source.get_token();
  std::unique_lock guard(lock);
  const auto no = [] { return false; };
  EXPECT_TRUE(gives_up_on_time([&](auto limit) {
    return changed.wait_until(guard, steady_clock::now() + limit) == std::cv_status::no_timeout;
  }));
  EXPECT_TRUE(
      gives_up_on_time([&](auto limit) { return changed.wait_for(guard, token, limit, no); }));
  const auto stopper = weft::spawn([&] {
    const std::scoped_lock once_it_waits(lock);
    source.request_stop();
  });
  EXPECT_FALSE(changed.wait(guard, token, no));
  EXPECT_FALSE(changed.wait_until(guard, token, steady_clock::now() + never, no));
  EXPECT_TRUE(changed.wait(guard, token, [] { return true; }));
  EXPECT_FALSE(lock.try_lock());
}

TEST_ON_BOTH_HOSTS(condition_variable, may_be_destroyed_once_its_waiters_are_notified) {
  weft::mutex lock;
  int round = 0;
  destroy_after_last_wait<weft::condition_variable>(
      [&](weft::condition_variable& changed, weft::wait_group& peer) {
        lock.lock();
        peer.go([&, limit = 1us * (++round % 40)] {
          limit == 0us ? changed.wait(lock) : static_cast<void>(changed.wait_for(lock, limit));
          lock.unlock();
        });
        const std::scoped_lock once_it_waits(lock);
        changed.notify_all();
      });
}

GOROUTINE_TEST(call_once, callers_wait_for_it_and_retry_after_a_throw) {
  weft::once_flag flag;
  int calls = 0;
  counter thrown;
  counter early;
  const auto initialise = [&](std::unique_ptr<int> needed) {
    weft::sleep_for(500us);
    if (++calls < *needed) throw failure{1};
  };
  mixed_crowd(12, [&](int) {
    thrown.add_if(code_thrown_by([&] {
                    weft::call_once(flag, initialise, std::make_unique<int>(3));
                    early.add_if(calls != 3);
                  }) == 1);
  });
  EXPECT_EQ(calls, 3);
  EXPECT_EQ(thrown.get(), 2);
  EXPECT_EQ(early.get(), 0);
}

}  // namespace
}  // namespace weft_test
