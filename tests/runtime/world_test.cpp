// Who is stopped, who is not waited for, and what a view shows.
#include <sys/mman.h>

#include <csetjmp>
#include <cstdlib>
#include <cstring>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

#include "foreign.hpp"
#include "world_support.hpp"

namespace weft_test {
namespace {

using weft::goroutine_status;

// Runs `step` in a loop in several goroutines, and checks that they make none while stopped.
template <class Step>
void expect_stops_to_hold(Step step) {
  counter steps;
  counter finish;
  weft::wait_group group;
  for (int index = 0; index < 4; ++index) {
    group.go([&] {
      while (finish.get() == 0) {
        step();
        steps.add(1);
      }
    });
  }
  for (int round = 0; round < 20; ++round) {
    const long before = steps.get();
    while (steps.get() == before) weft::sleep_for(20us);
    weft::stop_the_world([&](const weft::world& world) {
      const long seen = steps.get();
      world.for_each_root([](void*) {});
      const auto memory = std::make_unique<std::array<char, 5000>>();
      weft::sleep_for(50us);
      EXPECT_EQ(steps.get(), seen);
    });
  }
  finish.add(1);
  group.wait();
}

GOROUTINE_TEST(world, stops_call_free_loops) {
  expect_stops_to_hold([]() __attribute__((always_inline)) {});
}

THREAD_TEST(world, a_plain_thread_stops_goroutines_that_keep_switching) {
  expect_stops_to_hold([] {
    const weft::chan<int> reply;
    weft::go([reply] { reply.send(1); });
    reply.recv();
    weft::yield();
  });
}

GOROUTINE_TEST(world, stops_goroutines_that_cross_gates) {
  expect_stops_to_hold([] {
    getppid();
    foreign::call([] { foreign::call([] { getppid(); }); });
  });
}

GOROUTINE_TEST(world, stops_goroutines_that_throw_and_jump) {
  expect_stops_to_hold([] {
    foreign::catches([] { at_depth(10, [] { throw failure{}; }); });
    code_thrown_by([] { foreign::call([] { throw failure{}; }); });
    std::jmp_buf target;
    foreign::protected_call(target, [&] { foreign::jump_to(target); });
    // NOLINTNEXTLINE(modernize-avoid-setjmp-longjmp)
    if (setjmp(target) == 0) at_depth(10, [&] { foreign::jump_to(target); });
  });
}

GOROUTINE_TEST(world, stops_goroutines_that_share_a_native_lock) {
  std::mutex mutex;
  expect_stops_to_hold([&] {
    const std::scoped_lock lock(mutex);
    compute(2000);
  });
}

GOROUTINE_TEST(world, the_callback_may_use_any_arena_of_malloc) {
  std::array<std::atomic<void*>, 64> blocks{};
  counter turn;
  const auto replace = [&] {
    void* block = std::realloc(std::calloc(1, 20'000), 60'000);
    std::free(blocks[turn.next() % blocks.size()].exchange(block));
  };
  counter finish;
  const auto churn = [&] {
    while (finish.get() == 0) replace();
  };
  {
    const subject first(churn);
    const subject second(churn);
    for (int round = 0; round < 50; ++round) {
      weft::stop_the_world([&](weft::world&) {
        // Freeing a block takes the lock of the arena that it came from.
        for (std::atomic<void*>& block : blocks) std::free(block.exchange(nullptr));
      });
      weft::sleep_for(20us);
    }
    finish.add(1);
  }
  for (void* block : blocks) std::free(block);
}

GOROUTINE_TEST(world, does_not_wait_for_foreign_code_and_keeps_it_from_returning) {
  std::atomic<bool> released = false;
  counter returned;
  const subject spinner([&] {
    foreign::spin_until(released);
    returned.add(1);
  });
  spinner.await(goroutine_status::foreign);
  weft::stop_the_world([&](weft::world&) {
    released = true;
    std::this_thread::sleep_for(10ms);
    EXPECT_EQ(returned.get(), 0);
  });
}

GOROUTINE_TEST_ON(world, does_not_wait_for_a_long_harmless_routine, 1, 2) {
  // Searching all of it would take minutes, unless the needle is put in the way.
  constexpr std::size_t size = std::size_t{1} << 38U;
  constexpr std::size_t stride = std::size_t{256} << 20U;
  auto* haystack = static_cast<char*>(mmap(nullptr, size, PROT_READ | PROT_WRITE,
                                           MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0));
  ASSERT_NE(haystack, MAP_FAILED);
  madvise(haystack, size, MADV_NOHUGEPAGE);
  for (const bool leaf : {true, false}) {
    const mark kept;
    counter returned;
    const subject searcher([&] {
      const long* held = kept.address();
      opaque(leaf ? std::memchr(haystack, 'x', size) : memmem(haystack, size, "xyz", 3));
      use(held);
      returned.add(1);
    });
    weft::sleep_for(5ms);
    weft::stop_the_world([&](const weft::world& world) {
      EXPECT_TRUE(kept.is_root_of(world));
      for (std::size_t at = stride; at < size; at += stride) std::strcpy(haystack + at, "xyz");
      std::this_thread::sleep_for(10ms);
      EXPECT_EQ(returned.get(), 0);
    });
    EXPECT_TRUE(eventually([&] { return returned.get() == 1; }));
    madvise(haystack, size, MADV_DONTNEED);
  }
  munmap(haystack, size);
}

THREAD_TEST_ON(world, waits_for_the_end_of_a_hold_that_needs_another_goroutine, 2, 8) {
  counter stage;
  const subject helper([&] {
    stage.spin_until(2);
    compute(100'000'000);
    stage.add(1);
  });
  const subject holder([&] {
    const weft::no_preempt guard;
    stage.add(1);
    stage.spin_until(3);
    stage.add(1);
  });
  ASSERT_TRUE(eventually([&] { return stage.get() == 1; }));
  stage.add(1);
  weft::stop_the_world([&](weft::world&) { EXPECT_EQ(stage.get(), 4); });
}

THREAD_TEST(world, goroutines_and_threads_take_turns_to_stop_it) {
  long total = 0;
  counter overlaps;
  const int rounds = scaled(200);
  const auto stopper = [&] {
    for (int round = 0; round < rounds; ++round) {
      weft::stop_the_world([&](const weft::world& world) {
        const long before = total;
        world.for_each_root([](void*) {});
        overlaps.add_if(opaque(total) != before);
        total = before + 1;
      });
    }
  };
  {
    const std::jthread first(stopper);
    const std::jthread second(stopper);
    crowd(6, [&](int) { stopper(); });
  }
  EXPECT_EQ(total, 8 * rounds);
  EXPECT_EQ(overlaps.get(), 0);
}

GOROUTINE_TEST(world, the_callback_may_throw_nest_and_start_goroutines) {
  counter ran;
  weft::wait_group group;
  EXPECT_EQ(code_thrown_by([&] {
              weft::stop_the_world([&](weft::world&) {
                group.go([&] { ran.add(1); });
                weft::sleep_for(2ms);
                weft::stop_the_world([&](const weft::world& world) {
                  world.for_each_root([&](void*) { throw failure{static_cast<int>(ran.get())}; });
                });
              });
            }),
            0);
  group.wait();
  EXPECT_EQ(ran.get(), 1);
}

GOROUTINE_TEST(world, lists_each_goroutine_once_with_its_state) {
  const weft::chan<int> never;
  const blocking_pipe pipe;
  const subject waiter([&] {
    weft::set_name("waiter");
    never.recv();
  });
  const subject pinned([&] {
    const weft::thread_pin pin;
    never.recv();
  });
  const subject reader([&] { pipe.wait(mark().address()); });
  waiter.await(goroutine_status::waiting);
  pinned.await(goroutine_status::waiting);
  reader.await(goroutine_status::foreign);

  weft::wait_group group;
  weft::stop_the_world([&](const weft::world& world) {
    group.go([] {});
    std::map<std::uint64_t, goroutine_status> states;
    int unstarted = 0;
    world.for_each_goroutine([&](weft::goroutine_view view) {
      EXPECT_TRUE(states.emplace(view.id(), view.state()).second);
      EXPECT_STREQ(view.name(), view.id() == waiter.id() ? "waiter" : "");
      unstarted += view.backtrace().empty() && view.state() == goroutine_status::runnable;
    });
    EXPECT_EQ(states.size(), weft::num_goroutines());
    EXPECT_EQ(states[weft::goroutine_id()], goroutine_status::running);
    EXPECT_EQ(states[waiter.id()], goroutine_status::waiting);
    EXPECT_EQ(states[pinned.id()], goroutine_status::waiting);
    EXPECT_EQ(states[reader.id()], goroutine_status::foreign);
    EXPECT_EQ(unstarted, 1);
  });
  never.close();
  pipe.release();
  group.wait();
}

[[gnu::noinline]] void descend(int depth, const foreign::callback& end) {
  if (depth == 0) {
    end();
  } else if (depth % 50 == 0) {
    foreign::call([&] { descend(depth - 1, end); });
  } else {
    descend(depth - 1, end);
  }
  opaque(depth);
}

GOROUTINE_TEST(world, a_backtrace_crosses_segments_and_callbacks) {
  const weft::chan<int> never;
  const subject deep([&] { descend(199, [&] { never.recv(); }); });
  deep.await(goroutine_status::waiting);
  std::map<void*, int> frames_at;
  weft::suspend(deep.id(), [&](weft::goroutine_view view) {
    const std::vector<void*> all = view.backtrace();
    for (void* address : all) ++frames_at[address];
    std::array<void*, 3> first{};
    EXPECT_EQ(view.backtrace(first), all.size());
    EXPECT_TRUE(std::equal(first.begin(), first.end(), all.begin()));
  });
  // Three of the 199 calls go through foreign code.
  EXPECT_EQ(std::ranges::count(frames_at, 196, &decltype(frames_at)::value_type::second), 1);
  never.close();
}

GOROUTINE_TEST(world, suspend_stops_one_goroutine_and_no_other) {
  using pause = void (*)();
  for (const pause between : std::initializer_list<pause>{
           nullptr, weft::yield, [] { weft::sleep_for(10us); }, [] { usleep(10); },
           [] {
             const weft::thread_pin pin;
             weft::sleep_for(10us);
           }}) {
    counter steps;
    counter finish;
    const rival other;
    const mark kept;
    const subject stepper([&] {
      const long* held = kept.address();
      while (finish.get() == 0) {
        steps.add(1);
        if (between != nullptr) between();
      }
      use(held);
    });
    for (int round = 0; round < 5; ++round) {
      steps.spin_until(steps.get() + 1);
      EXPECT_TRUE(weft::suspend(stepper.id(), [&](weft::goroutine_view view) {
        const long seen = steps.get();
        other.await_step();
        weft::sleep_for(100us);
        EXPECT_EQ(view.id(), stepper.id());
        EXPECT_TRUE(kept.is_root_of(view));
        EXPECT_EQ(steps.get(), seen);
      }));
    }
    finish.add(1);
  }
}

GOROUTINE_TEST(world, suspend_knows_the_caller_and_goroutines_that_have_ended) {
  EXPECT_EQ(status_of(weft::goroutine_id()), goroutine_status::running);
  EXPECT_EQ(status_of(0), std::nullopt);
  for (int round = 0; round < scaled(200); ++round) {
    const subject brief([round] { compute(1000UL * round); });
    EXPECT_TRUE(eventually([&] { return !status_of(brief.id()); }));
  }
}

}  // namespace
}  // namespace weft_test
