// The standard library's and libc's own locks work in goroutines as they do on threads.
#include <pthread.h>
#include <threads.h>
#include <unistd.h>

#include <condition_variable>
#include <cstdio>
#include <future>
#include <latch>
#include <memory>
#include <mutex>
#include <shared_mutex>
#include <string>
#include <vector>

#include "foreign.hpp"
#include "support.hpp"

namespace weft_test {
namespace {

// Counts the visits that found somebody else inside.
class critical_section {
 public:
  void visit(const std::function<void()>& work) {
    intrusions_.add_if(inside_.next() != 0);
    work();
    inside_.add(-1);
  }
  [[nodiscard]] bool is_empty() const { return inside_.get() == 0; }
  [[nodiscard]] long intrusions() const { return intrusions_.get(); }

 private:
  counter inside_;
  counter intrusions_;
};

void nap() { weft::sleep_for(200us); }

GOROUTINE_TEST(native_locks, threads_do_not_pile_up_behind_a_preempted_holder) {
  const auto threads = [] { return static_cast<long>(weft::stats().threads); };
  ASSERT_TRUE(eventually([&] { return threads() < 40; })) << "idle threads would hide a pile-up";
  const long before = threads();
  std::mutex mutex;
  critical_section section;
  peak most;
  crowd(100, [&](int) {
    const std::scoped_lock lock(mutex);
    section.visit([] { compute(1'500'000); });
    most.record(threads());
  });
  EXPECT_EQ(section.intrusions(), 0);
  EXPECT_LT(most.get(), before + 30);
}

GOROUTINE_TEST(native_locks, a_holder_is_still_preempted) {
  EXPECT_TRUE(holds_when_preempted([](int, spin_barrier& barrier) {
    std::mutex mutex;
    const std::scoped_lock lock(mutex);
    const pid_t thread = gettid();
    barrier.meet();
    return gettid() == thread;
  }));
}

// Holds a lock across a sleep in each of several goroutines; its thread must not change.
void expect_exclusion(const std::function<void()>& lock, const std::function<void()>& unlock) {
  critical_section section;
  counter moved;
  crowd(8, [&](int) {
    for (int round = 0; round < 2; ++round) {
      lock();
      const pid_t thread = gettid();
      section.visit(nap);
      moved.add_if(gettid() != thread);
      unlock();
    }
  });
  EXPECT_EQ(section.intrusions(), 0);
  EXPECT_EQ(moved.get(), 0);
}

template <class Mutex>
void expect_exclusion_of() {
  Mutex mutex;
  const auto unlock = [&] { mutex.unlock(); };
  const auto retry = [&](const std::function<bool()>& attempt) {
    expect_exclusion([&] { EXPECT_TRUE(eventually(attempt)); }, unlock);
  };
  expect_exclusion([&] { mutex.lock(); }, unlock);
  retry([&] { return mutex.try_lock(); });
  if constexpr (requires { mutex.try_lock_for(1ms); }) {
    retry([&] { return mutex.try_lock_for(300us); });
    retry([&] { return mutex.try_lock_until(std::chrono::system_clock::now() + 300us); });
  }
}

GOROUTINE_TEST(native_locks, mutex) { expect_exclusion_of<std::mutex>(); }
GOROUTINE_TEST(native_locks, recursive_mutex) { expect_exclusion_of<std::recursive_timed_mutex>(); }
GOROUTINE_TEST(native_locks, timed_mutex) { expect_exclusion_of<std::timed_mutex>(); }
GOROUTINE_TEST(native_locks, shared_mutex) { expect_exclusion_of<std::shared_timed_mutex>(); }

GOROUTINE_TEST(native_locks, an_inner_unlock_leaves_the_outer_lock_in_force) {
  std::recursive_mutex mutex;
  expect_exclusion(
      [&] {
        mutex.lock();
        const std::scoped_lock again(mutex);
        nap();
      },
      [&] { mutex.unlock(); });
}

GOROUTINE_TEST(native_locks, readers_share_and_exclude_writers) {
  std::shared_mutex mutex;
  weft::wait_group all_reading;
  all_reading.add(6);
  critical_section writing;
  counter wrong;
  crowd(6, [&](int index) {
    {
      const std::shared_lock lock(mutex);
      all_reading.done();
      all_reading.wait();
    }
    for (int round = 0; round < 4; ++round) {
      if ((index + round) % 3 == 0) {
        const std::scoped_lock lock(mutex);
        writing.visit(nap);
      } else {
        const std::shared_lock lock(mutex);
        nap();
        wrong.add_if(!writing.is_empty());
      }
    }
  });
  EXPECT_EQ(wrong.get() + writing.intrusions(), 0);
}

GOROUTINE_TEST(native_locks, flockfile_and_ftrylockfile) {
  const std::unique_ptr<std::FILE, int (*)(std::FILE*)> owner(std::tmpfile(), std::fclose);
  std::FILE* const file = owner.get();
  ASSERT_NE(file, nullptr);
  const auto write_and_unlock = [&] {
    EXPECT_EQ(std::fputc('x', file), 'x');  // Takes the lock again.
    funlockfile(file);
  };
  expect_exclusion([&] { flockfile(file); }, write_and_unlock);
  expect_exclusion([&] { EXPECT_TRUE(eventually([&] { return ftrylockfile(file) == 0; })); },
                   write_and_unlock);
}

GOROUTINE_TEST_ON(native_locks, pthread_spin_lock, 1, 2) {
  pthread_spinlock_t lock{};
  pthread_spin_init(&lock, PTHREAD_PROCESS_PRIVATE);
  expect_exclusion([&] { pthread_spin_lock(&lock); }, [&] { pthread_spin_unlock(&lock); });
  pthread_spin_destroy(&lock);
}

GOROUTINE_TEST(native_locks, taken_through_a_function_pointer) {
  std::recursive_mutex mutex;
  expect_exclusion([&] { opaque (&pthread_mutex_lock)(mutex.native_handle()); },
                   [&] { opaque (&pthread_mutex_unlock)(mutex.native_handle()); });
}

GOROUTINE_TEST(native_locks, c11_mutex) {
  mtx_t mutex;
  ASSERT_EQ(mtx_init(&mutex, mtx_plain | mtx_recursive), thrd_success);
  expect_exclusion([&] { mtx_lock(&mutex); }, [&] { mtx_unlock(&mutex); });
  mtx_destroy(&mutex);
}

GOROUTINE_TEST(native_locks, a_borrowed_lock_released_inside_another_leaves_that_in_force) {
  std::recursive_mutex mutex;
  expect_exclusion(
      [&] {
        mutex.lock();
        std::mutex borrowed;
        foreign::lock(borrowed);
        borrowed.unlock();
      },
      [&] { mutex.unlock(); });
}

GOROUTINE_TEST(native_locks, a_lock_that_foreign_code_took_does_not_upset_the_count) {
  std::recursive_mutex mutex;
  expect_exclusion(
      [&] {
        std::mutex borrowed;
        foreign::lock(borrowed);
        borrowed.unlock();
        mutex.lock();
      },
      [&] { mutex.unlock(); });
}

GOROUTINE_TEST(native_locks, released_and_refused_locks_hold_no_thread) {
  std::mutex taken;
  std::unique_lock holder(taken);
  const weft::chan<int> finish;
  counter parked;
  weft::wait_group group;
  for (int index = 0; index < 20; ++index) {
    group.go([&] {
      std::mutex own;
      own.lock();
      own.unlock();
      parked.add_if(!taken.try_lock());
      finish.recv();
    });
  }
  EXPECT_TRUE(eventually([&] { return parked.get() == 20; }));
  holder.unlock();
  EXPECT_TRUE(eventually([] { return weft::stats().held_threads == 0; }));
  finish.close();
  group.wait();
}

GOROUTINE_TEST(native_locks, a_goroutine_may_end_after_foreign_code_released_its_lock) {
  std::mutex mutex;
  critical_section section;
  crowd(10, [&](int) {
    mutex.lock();
    section.visit(nap);
    foreign::unlock(mutex);
  });
  EXPECT_EQ(section.intrusions(), 0);
  EXPECT_TRUE(eventually([] { return weft::stats().held_threads == 0; }));
}

template <class Condition>
void expect_turns_in_order() {
  constexpr int count = 6;
  std::mutex mutex;
  Condition changed;
  int turn = 0;
  crowd(count, [&](int index) {
    for (int round = 0; round < 5; ++round) {
      std::unique_lock lock(mutex);
      const auto is_my_turn = [&] { return turn % count == index; };
      if (round % 2 == 0) changed.wait(lock, is_my_turn);
      while (!changed.wait_for(lock, 1ms, is_my_turn)) {
      }
      weft::yield();
      ++turn;
      changed.notify_all();
    }
  });
  EXPECT_EQ(turn, 5 * count);
}

GOROUTINE_TEST(native_locks, condition_variables) {
  expect_turns_in_order<std::condition_variable>();
  expect_turns_in_order<std::condition_variable_any>();
}

GOROUTINE_TEST(native_locks, futures) {
  constexpr int count = 12;
  std::vector<std::promise<int>> relay(count + 1);
  relay[0].set_value(0);
  crowd(count, [&](int index) {
    const int place = count - 1 - index;
    relay[place + 1].set_value(relay[place].get_future().get() + 1);
  });
  EXPECT_EQ(relay[count].get_future().get(), count);

  const auto sleep_and_throw = [] {
    nap();
    throw failure{4};
  };
  for (const auto policy : {std::launch::async, std::launch::deferred}) {
    EXPECT_EQ(code_thrown_by([&] { std::async(policy, sleep_and_throw).get(); }), 4);
  }
  std::packaged_task<void()> job(sleep_and_throw);
  auto result = job.get_future();
  // The job outlives the handler: ThreadSanitizer cannot see an exception's count of references.
  const auto worker = weft::spawn(std::ref(job));
  EXPECT_EQ(code_thrown_by([&] { result.get(); }), 4);
}

GOROUTINE_TEST(native_locks, a_latch_waits_on_a_futex) {
  std::latch latch(12);
  counter arrived;
  counter early;
  crowd(12, [&](int) {
    arrived.add(1);
    latch.arrive_and_wait();
    early.add_if(arrived.get() != 12);
  });
  EXPECT_EQ(early.get(), 0);
}

// `once` gets an initialiser that sleeps and computes, and throws the first time.
void expect_one_initialisation(const std::function<void(const std::function<void()>&)>& once) {
  counter attempts;
  counter finished;
  counter thrown;
  counter early;
  const std::function<void()> initialise = [&] {
    weft::sleep_for(2ms);
    compute(2'000'000);
    if (attempts.next() == 0) throw failure{1};
    finished.add(1);
  };
  crowd(20, [&](int) {
    while (code_thrown_by([&] { once(initialise); }) == 1) thrown.add(1);
    early.add_if(finished.get() != 1);
  });
  EXPECT_EQ(attempts.get(), 2);
  EXPECT_EQ(thrown.get(), 1);
  EXPECT_EQ(early.get(), 0);
}

// A static is initialised once in a process, so each case has its own, and a repeat is skipped.
template <int Procs>
void expect_one_static_initialisation() {
  static bool used = false;
  if (std::exchange(used, true)) GTEST_SKIP() << "the static is already initialised";
  expect_one_initialisation([](const auto& initialise) {
    [[maybe_unused]] static const bool value = (initialise(), true);
  });
}

GOROUTINE_TEST_ON(native_locks, a_static_is_initialised_once, 1) {
  expect_one_static_initialisation<1>();
}

GOROUTINE_TEST_ON(native_locks, a_static_is_initialised_once_in_parallel, 8) {
  expect_one_static_initialisation<8>();
}

GOROUTINE_TEST(native_locks, call_once_runs_once) {
  std::once_flag flag;
  expect_one_initialisation([&](const auto& initialise) { std::call_once(flag, initialise); });
}

// libstdc++ passes the callable to pthread_once in a thread-local of its own.
GOROUTINE_TEST(native_locks, call_once_runs_the_callers_own_function) {
  counter wrong;
  crowd(8, [&](int index) {
    for (int round = 0; round < scaled(4000); ++round) {
      std::once_flag flag;
      int ran = -1;
      std::call_once(flag, [&] { ran = index; });
      wrong.add_if(ran != index);
    }
  });
  EXPECT_EQ(wrong.get(), 0);
}

}  // namespace
}  // namespace weft_test
