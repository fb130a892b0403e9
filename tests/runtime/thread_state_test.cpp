// State that travels with the goroutine (errno, rounding, thread id), and thread_pin for the rest.
#include <pthread.h>
#include <unistd.h>
#include <xmmintrin.h>

#include <array>
#include <cerrno>
#include <cfenv>
#include <cstdlib>
#include <set>
#include <thread>
#include <vector>

#include "foreign.hpp"
#include "support.hpp"

namespace weft_test {
namespace {

// Blocks in several ways, beside goroutines that push it onto other threads.
void block_and_migrate() {
  weft::yield();
  weft::sleep_for(50us);
  crowd(2, [](int) { usleep(100); });
}

GOROUTINE_TEST(thread_state, errno_is_kept_through_preemption) {
  EXPECT_TRUE(holds_when_preempted([](int index, spin_barrier& barrier) {
    errno = 1000 + index;
    barrier.meet();
    const bool kept_own_store = errno == 1000 + index;
    const bool failed = index % 2 == 0 ? close(-1) != 0 : chdir("") != 0;
    barrier.meet();
    return kept_own_store && failed && errno == (index % 2 == 0 ? EBADF : ENOENT);
  }));
}

GOROUTINE_TEST(thread_state, errno_is_kept_through_blocking) {
  counter wrong;
  crowd(12, [&](int index) {
    for (int round = 0; round < 5; ++round) {
      const int mark = 1000 + (index * 10) + round;
      foreign::set_errno(mark);
      block_and_migrate();
      wrong.add_if(errno != mark);
    }
  });
  EXPECT_EQ(wrong.get(), 0);
}

GOROUTINE_TEST(thread_state, errno_is_kept_through_growth_and_hand_off) {
  EXPECT_TRUE(holds_at_every_depth([] {
    errno = 0;
    std::strtol(opaque("99999999999999999999"), nullptr, 10);
    at_depth(50, [] {});
    return errno == ERANGE;
  }));
  EXPECT_TRUE(holds_when_preempted([](int index, spin_barrier& barrier) {
    foreign::call([&] {
      usleep(500);
      errno = 1000 + index;
      barrier.meet();
    });
    return errno == 1000 + index;
  }));
}

constexpr std::array rounding_modes{FE_TONEAREST, FE_UPWARD, FE_DOWNWARD, FE_TOWARDZERO};

// Tells the mode from how SSE and x87 arithmetic round, without a call into libm.
bool rounds_as(int mode) {
  const auto matches = [mode]<class Real>(Real epsilon) {
    const volatile Real one = 1;
    const volatile Real most_of_a_step = epsilon * 3 / 4;
    const volatile Real minus_one = -1;
    const bool positive_grew = one + most_of_a_step > one;
    const bool negative_grew = minus_one - most_of_a_step < minus_one;
    return positive_grew == (mode == FE_TONEAREST || mode == FE_UPWARD) &&
           negative_grew == (mode == FE_TONEAREST || mode == FE_DOWNWARD);
  };
  return matches(__DBL_EPSILON__) && matches(__LDBL_EPSILON__);
}

GOROUTINE_TEST(thread_state, the_rounding_mode_is_the_goroutines_own) {
  EXPECT_TRUE(holds_when_preempted([](int index, spin_barrier& barrier) {
    const bool started_clean = rounds_as(FE_TONEAREST);
    const int mode = rounding_modes[index % rounding_modes.size()];
    std::fesetround(mode);
    barrier.meet();
    const bool kept_with_thread = rounds_as(mode);
    block_and_migrate();
    barrier.meet();
    return started_clean && kept_with_thread && rounds_as(mode) && std::fegetround() == mode;
  }));
  EXPECT_TRUE(rounds_as(FE_TONEAREST));
}

THREAD_TEST(thread_state, a_new_goroutine_inherits_the_rounding_mode) {
  for (const int mode : rounding_modes) {
    std::fesetround(mode);
    EXPECT_TRUE(
        weft::run([=] { return rounds_as(mode) && weft::run([=] { return rounds_as(mode); }); }));
  }
  std::fesetround(FE_TONEAREST);
}

GOROUTINE_TEST(thread_state, flushing_to_zero_is_the_goroutines_own) {
  counter wrong;
  crowd(12, [&](int index) {
    const unsigned mode = index % 2 == 0 ? _MM_FLUSH_ZERO_ON : _MM_FLUSH_ZERO_OFF;
    wrong.add_if(_MM_GET_FLUSH_ZERO_MODE() != _MM_FLUSH_ZERO_OFF);
    _MM_SET_FLUSH_ZERO_MODE(mode);
    block_and_migrate();
    wrong.add_if(_MM_GET_FLUSH_ZERO_MODE() != mode);
  });
  EXPECT_EQ(wrong.get(), 0);
}

// Divides by zero or not, and later asks which it was.
template <class Real>
bool remembers_division(bool by_zero, const std::function<void()>& let_others_run) {
  std::feclearexcept(FE_ALL_EXCEPT);
  const volatile Real divisor = by_zero ? 0 : 1;
  const volatile Real quotient = 1 / divisor;
  let_others_run();
  return quotient > 0 && (std::fetestexcept(FE_DIVBYZERO) != 0) == by_zero;
}

GOROUTINE_TEST(thread_state, floating_point_flags_are_kept_through_preemption) {
  for (const auto remembers : {remembers_division<double>, remembers_division<long double>}) {
    EXPECT_TRUE(holds_when_preempted([=](int index, spin_barrier& barrier) {
      return remembers(index % 2 == 0, [&] { barrier.meet(); });
    }));
  }
}

GOROUTINE_TEST(thread_state, floating_point_flags_are_kept_through_blocking) {
  counter wrong_in_sse;
  counter wrong_in_x87;
  crowd(12, [&](int index) {
    wrong_in_sse.add_if(!remembers_division<double>(index % 2 == 0, block_and_migrate));
    wrong_in_x87.add_if(!remembers_division<long double>(index % 2 == 0, block_and_migrate));
  });
  EXPECT_EQ(wrong_in_sse.get(), 0);
  EXPECT_EQ(wrong_in_x87.get(), 0);
}

THREAD_TEST(thread_state, get_id_is_stable_and_distinct) {
  std::vector<std::thread::id> ids(weft::max_procs() + 3);
  EXPECT_TRUE(holds_when_preempted([&](int index, spin_barrier& barrier) {
    const auto id = ids[index] = std::this_thread::get_id();
    barrier.meet();
    bool stable = std::this_thread::get_id() == id;
    block_and_migrate();
    foreign::call([&] { stable = stable && std::this_thread::get_id() == id; });
    barrier.meet();
    return stable && std::this_thread::get_id() == id;
  }));
  ids.push_back(std::this_thread::get_id());
  ids.emplace_back();
  EXPECT_EQ(std::set(ids.begin(), ids.end()).size(), ids.size());
}

GOROUTINE_TEST_ON(thread_state, get_id_on_a_thread_matches_its_handle, 1) {
  std::thread::id inside;
  std::jthread thread([&] { inside = std::this_thread::get_id(); });
  const auto outside = thread.get_id();
  thread.join();
  EXPECT_EQ(inside, outside);
}

GOROUTINE_TEST(thread_state, pthread_self_names_the_real_thread) {
  counter wrong;
  crowd(8, [&](int) {
    for (int round = 0; round < 5; ++round) {
      clockid_t clock{};
      wrong.add_if(pthread_getcpuclockid(pthread_self(), &clock) != 0);
      wrong.add_if(~(clock >> 3) != gettid());  // How Linux encodes a thread's clock.
      block_and_migrate();
    }
  });
  EXPECT_EQ(wrong.get(), 0);
}

GOROUTINE_TEST(thread_state, libc_state_is_kept_through_preemption) {
  pthread_key_t key{};
  ASSERT_EQ(pthread_key_create(&key, nullptr), 0);
  EXPECT_TRUE(holds_when_preempted([&](int index, spin_barrier& barrier) {
    const pid_t thread = gettid();
    pthread_setspecific(key, &index);
    barrier.meet();
    return pthread_getspecific(key) == &index && gettid() == thread;
  }));
  pthread_key_delete(key);
}

GOROUTINE_TEST(thread_pin, keeps_one_thread_to_one_goroutine) {
  counter wrong;
  crowd(16, [&](int index) {
    if (index % 2 == 0) {
      for (int round = 0; round < 10; ++round) {
        foreign::thread_value = -1;
        block_and_migrate();
      }
      return;
    }
    const weft::thread_pin pin;
    const pid_t thread = gettid();
    foreign::thread_value = index;
    for (int round = 0; round < 5; ++round) {
      {
        const weft::thread_pin nested;
      }
      block_and_migrate();
      wrong.add_if(gettid() != thread || foreign::thread_value != index);
    }
  });
  EXPECT_EQ(wrong.get(), 0);
}

GOROUTINE_TEST(thread_pin, does_not_hold_the_proc) {
  EXPECT_TRUE(holds_when_preempted([](int, spin_barrier& barrier) {
    const weft::thread_pin pin;
    const pid_t thread = gettid();
    barrier.meet();
    return weft::run(gettid) != thread && gettid() == thread;
  }));
}

GOROUTINE_TEST(thread_pin, holds_a_thread_only_inside_its_scope) {
  constexpr int count = 10;
  const weft::chan<int> leave_scope;
  const weft::chan<int> finish;
  weft::wait_group group;
  for (int index = 0; index < count; ++index) {
    group.go([&] {
      code_thrown_by([&] {
        const weft::thread_pin pin;
        leave_scope.recv();
        throw failure{};
      });
      finish.recv();
    });
  }
  EXPECT_TRUE(eventually([] { return weft::stats().held_threads == count; }));
  leave_scope.close();
  EXPECT_TRUE(eventually([] { return weft::stats().held_threads == 0; }));
  finish.close();
  group.wait();
}

GOROUTINE_TEST(thread_pin, pinned_goroutines_trade_messages) {
  const weft::chan<int> channel;
  counter sum;
  crowd(2, [&](int side) {
    const weft::thread_pin pin;
    for (int value = 1; value <= 200; ++value) {
      side == 0 ? channel.send(value) : sum.add(channel.recv().value_or(0));
    }
  });
  EXPECT_EQ(sum.get(), 20'100);
}

}  // namespace
}  // namespace weft_test
