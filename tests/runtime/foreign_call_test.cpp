// Calls into code built without the plugin, and its calls back.
#include <execinfo.h>
#include <poll.h>
#include <sys/select.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <csetjmp>
#include <cstdlib>
#include <cstring>
#include <ctime>
#include <map>
#include <numeric>
#include <sstream>
#include <string>
#include <vector>

#include "foreign.hpp"
#include "support.hpp"

namespace weft_test {
namespace {

GOROUTINE_TEST(foreign_calls, are_never_interrupted_by_preemption) {
  counter interrupted;
  crowd(6, [&](int index) {
    for (int round = 0; round < 120; ++round) {
      compute(std::uint64_t{9000} * ((round * 7 + index) % 100));  // Up to about a slice.
      const timespec pause{.tv_sec = 0, .tv_nsec = 30'000};
      timeval timeout{.tv_sec = 0, .tv_usec = 30};
      if (round % 20 == 0) interrupted.add_if(poll(nullptr, 0, 1) != 0);
      interrupted.add_if(round % 2 == 0 ? nanosleep(&pause, nullptr) != 0
                                        : select(0, nullptr, nullptr, nullptr, &timeout) != 0);
    }
  });
  EXPECT_EQ(interrupted.get(), 0);
}

// A goroutine that resumes after a preemption has a timer set for the sleeper's next wake-up.
GOROUTINE_TEST_ON(foreign_calls, are_not_interrupted_for_a_sleeper_that_is_due, 1) {
  counter ticks;
  counter stop;
  weft::wait_group group;
  group.go([&] {
    for (; stop.get() == 0; ticks.add(1)) weft::sleep_for(150us);
  });
  for (int round = 0; round < 30; ++round) {
    ticks.spin_until(ticks.get() + 2);
    EXPECT_EQ(poll(nullptr, 0, 1), 0);
  }
  stop.add(1);
  group.wait();
}

GOROUTINE_TEST(foreign_calls, a_huge_frame_harms_no_neighbour) {
  EXPECT_TRUE(holds_at_every_depth([] {
    weft::yield();
    const bool direct = foreign::use_huge_frame(1) == 1;
    weft::yield();
    return direct && opaque(&foreign::use_huge_frame)(2) == 2;
  }));
}

[[gnu::noinline]] int tail_call_huge_frame(int seed) {
  [[clang::musttail]] return foreign::use_huge_frame(seed);
}

WEFT_NOSPLIT int call_huge_frame_from_nosplit(int seed) {
  return foreign::use_huge_frame(seed) + 1;
}

GOROUTINE_TEST(foreign_calls, tail_calls_and_nosplit_callers_take_the_gate_too) {
  EXPECT_TRUE(holds_at_every_depth(
      [] { return tail_call_huge_frame(3) == 3 && call_huge_frame_from_nosplit(4) == 5; }));
}

GOROUTINE_TEST(foreign_calls, those_that_the_compiler_invents_work_at_any_depth) {
  EXPECT_TRUE(holds_at_every_depth([] {
    const foreign::large original{{1, 2, 3}};
    const foreign::large copy = *opaque(&original);
    const auto wide = static_cast<__uint128_t>(opaque(6L)) << 64;
    const volatile double real = 7.5;
    const volatile __float128 quadruple = real;
    return opaque(&copy)->words[2] == 3 && wide / opaque(3UL) == __uint128_t{2} << 64 &&
           std::fmod(real, 2) == 1.5 && quadruple * quadruple == 56.25;
  }));
}

GOROUTINE_TEST(foreign_calls, everyday_library_routines_work_at_any_depth) {
  EXPECT_TRUE(holds_at_every_depth([] {
    const volatile double huge = 1e300;  // Takes libm's slow path.
    std::map<int, std::string> words;
    for (const int key : {3, 1, 2}) words[key] = std::string(40, 'a') + "needle";
    std::ostringstream text;
    text << words.begin()->first << ' ' << std::strtold(opaque("2.5"), nullptr);
    const std::vector<char> mapped(opaque(200'000));
    return text.str() == "1 2.5" && std::strstr(words[2].c_str(), opaque("aneedle")) != nullptr &&
           std::abs(std::sin(huge)) <= 1 && std::lround(std::pow(huge, 0.01)) == 1000 &&
           mapped.back() == 0;
  }));
}

// On a single P, the ticker can see a half-written buffer only if memset gave the P up.
GOROUTINE_TEST_ON(foreign_calls, a_ticker_runs_during_a_long_memset, 1) {
  std::vector<char> buffer(std::size_t{64} << 20);
  const volatile char* const early = &buffer[buffer.size() / 8];
  const volatile char* const late = &buffer[buffer.size() / 8 * 7];
  counter ticks_inside;
  crowd(2, [&](int side) {
    for (int fill = 1; ticks_inside.get() < 5; ++fill) {
      if (side == 0) {
        std::memset(opaque(buffer.data()), fill, buffer.size());
      } else {
        weft::sleep_for(200us);
        const weft::no_preempt one_look;
        ticks_inside.add_if(*early != *late);
      }
    }
  });
  EXPECT_EQ(*early, *late);
}

// Sorts with qsort, calling `in_comparison` from the first comparison.
bool sorts(const std::function<void()>& in_comparison) {
  struct item {
    int key;
    const std::function<void()>** hook;
  };
  const std::function<void()>* hook = &in_comparison;
  std::array<item, 16> items{};
  for (int index = 0; index < 16; ++index) items[index] = {.key = index * 7 % 16, .hook = &hook};
  std::qsort(items.data(), items.size(), sizeof(item), [](const void* left, const void* right) {
    const auto& first = *static_cast<const item*>(left);
    if (const auto* pending = std::exchange(*first.hook, nullptr)) (*pending)();
    return first.key - static_cast<const item*>(right)->key;
  });
  return hook == nullptr && std::ranges::is_sorted(items, {}, &item::key);
}

GOROUTINE_TEST(callbacks, run_at_any_depth_and_may_grow) {
  EXPECT_TRUE(holds_at_every_depth([] { return sorts([] { at_depth(40, [] {}); }); }));
  EXPECT_TRUE(sorts([] { at_depth(scaled(400'000), [] {}); }));
}

GOROUTINE_TEST(callbacks, that_spin_are_preempted) {
  const auto before = weft::stats().async_preemptions;
  EXPECT_TRUE(holds_when_preempted(
      [](int, spin_barrier& barrier) { return sorts([&] { barrier.meet(); }); }));
  EXPECT_GT(weft::stats().async_preemptions, before);
}

GOROUTINE_TEST(callbacks, that_block_keep_their_thread_and_identity) {
  const weft::chan<int> channel;
  counter wrong;
  crowd(12, [&](int index) {
    const std::uint64_t id = weft::goroutine_id();
    const pid_t thread = gettid();
    wrong.add_if(!sorts([&] {
      index % 2 == 0 ? channel.send(0) : static_cast<void>(channel.recv());
      weft::sleep_for(200us);
      wrong.add_if(weft::goroutine_id() != id || gettid() != thread);
    }));
  });
  EXPECT_EQ(wrong.get(), 0);
}

GOROUTINE_TEST(callbacks, may_throw_through_libc) {
  EXPECT_TRUE(holds_at_every_depth(
      [] { return code_thrown_by([] { sorts([] { throw failure{2}; }); }) == 2 && sorts([] {}); }));
}

bool nest_callbacks(int levels, const std::function<void()>& innermost) {
  if (levels == 0) {
    innermost();
    return true;
  }
  bool inner_right = false;
  return sorts([&] { inner_right = nest_callbacks(levels - 1, innermost); }) && inner_right;
}

GOROUTINE_TEST(callbacks, nest) {
  EXPECT_TRUE(holds_when_preempted([](int, spin_barrier& barrier) {
    return nest_callbacks(100, [&] {
      barrier.meet();
      weft::run([] { EXPECT_TRUE(nest_callbacks(10, [] { weft::yield(); })); });
    });
  }));
}

// Jumps from `gates` callbacks down, by foreign or by managed code, to a target that either kind
// set.
bool error_is_caught(int gates, bool foreign_target, bool foreign_jump) {
  std::jmp_buf target;
  int left = gates;
  const std::function<void()> jump = [&] {
    if (foreign_jump) foreign::jump_to(target);
    std::longjmp(target, 1);
  };
  const std::function<void()> dive = [&] {
    if (left-- > 0) foreign::call(dive);
    at_depth(10, jump);
  };
  if (foreign_target) return foreign::protected_call(target, dive);
  if (setjmp(target) != 0) return true;
  dive();
  return false;
}

bool every_error_is_caught(bool foreign_target, bool foreign_jump) {
  return error_is_caught(0, foreign_target, foreign_jump) &&
         error_is_caught(3, foreign_target, foreign_jump) && foreign::use_huge_frame(1) == 1;
}

void expect_errors_are_caught(bool foreign_target, bool foreign_jump) {
  EXPECT_TRUE(
      holds_at_every_depth([=] { return every_error_is_caught(foreign_target, foreign_jump); }));
  EXPECT_TRUE(holds_when_preempted([=](int, spin_barrier& barrier) {
    const bool caught = every_error_is_caught(foreign_target, foreign_jump);
    barrier.meet();
    return caught;
  }));

  // Neither stack may creep, and the thread is free afterwards.
  const auto before = weft::stats().stack_bytes;
  for (int round = 0; round < scaled(4000); ++round) {
    ASSERT_TRUE(error_is_caught(2, foreign_target, foreign_jump));
  }
  EXPECT_LT(weft::stats().stack_bytes, before + (sanitized ? 1'000'000 : 200'000));
  EXPECT_TRUE(weft::run([] { return eventually([] { return weft::stats().held_threads == 0; }); }));
}

GOROUTINE_TEST(callbacks, longjmp_from_foreign_to_foreign) { expect_errors_are_caught(true, true); }
GOROUTINE_TEST(callbacks, longjmp_from_managed_to_foreign) {
  expect_errors_are_caught(true, false);
}
GOROUTINE_TEST(callbacks, longjmp_from_foreign_to_managed) {
  expect_errors_are_caught(false, true);
}
GOROUTINE_TEST(callbacks, longjmp_over_foreign_frames) { expect_errors_are_caught(false, false); }

GOROUTINE_TEST_ON(callbacks, a_backtrace_crosses_segments_and_gates, 1) {
  std::vector<void*> frames(10'000);
  int depth = 0;
  at_depth(300, [&] {
    foreign::call([&] {
      at_depth(300, [&] { depth = backtrace(frames.data(), static_cast<int>(frames.size())); });
    });
  });
  EXPECT_GT(depth, 600);
  EXPECT_LT(depth, 2000) << "the walk did not end at the goroutine's first frame";
}

}  // namespace
}  // namespace weft_test
