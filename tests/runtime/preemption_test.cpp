// Who is preempted, and who is not. A test that expects preemption hangs without it.
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csetjmp>
#include <cstring>
#include <memory>
#include <string>

#include "foreign.hpp"
#include "support.hpp"

namespace weft_test {
namespace {

GOROUTINE_TEST(preemption, a_call_free_loop_is_interrupted) {
  const auto before = weft::stats().async_preemptions;
  EXPECT_TRUE(holds_when_preempted([](int, spin_barrier& barrier) {
    for (int round = 0; round < 3; ++round) barrier.meet();
    return true;
  }));
  EXPECT_GT(weft::stats().async_preemptions, before);
}

GOROUTINE_TEST_ON(preemption, a_sleeper_wakes_beside_a_hog_with_the_default_slice, 1) {
  if (!under_stress()) weft::set_time_slice(10ms);
  const rival hog;
  const long before = hog.steps();
  while (hog.steps() == before) weft::sleep_for(5ms);
  EXPECT_GT(hog.steps(), before);
}

[[gnu::noinline]] long fibonacci(int index) {
  return index < 2 ? index : opaque(fibonacci(index - 1)) + opaque(fibonacci(index - 2));
}

GOROUTINE_TEST_ON(preemption, a_loop_that_makes_calls_yields_at_a_stack_check, 1) {
  const rival other;
  const auto before = weft::stats().sync_preemptions;
  while (weft::stats().sync_preemptions < before + 5) ASSERT_EQ(fibonacci(opaque(18)), 2584);
  EXPECT_GT(other.steps(), 0);
}

GOROUTINE_TEST(preemption, reaches_an_inline_function_that_foreign_code_shares) {
  const int count = weft::max_procs() + 2;
  std::atomic<bool> all_arrived = false;
  counter arrived;
  const auto before = weft::stats();
  crowd(count, [&](int) {
    if (arrived.next() == count - 1) all_arrived = true;
    foreign::spin_in_shared_inline(all_arrived);
  });
  const auto after = weft::stats();
  EXPECT_GT(after.async_preemptions + after.sync_preemptions,
            before.async_preemptions + before.sync_preemptions);
}

GOROUTINE_TEST_ON(preemption, reaches_a_loop_of_short_foreign_calls, 1) {
  const rival other;
  const std::array<std::function<bool()>, 4> calls{
      [] { return std::strlen(opaque("four")) == 4; },
      [] { return getppid() >= 0; },
      [] { return !opaque(std::make_unique<std::string>(100, 'x').get())->empty(); },
      [] { return steady_clock::now() > steady_clock::time_point(); },
  };
  for (const auto& call : calls) {
    const long before = other.steps();
    bool right = true;
    while (other.steps() == before) right = call() && right;
    EXPECT_TRUE(right);
  }
}

GOROUTINE_TEST_ON(preemption, many_preempted_goroutines_need_no_threads, 1, 2) {
  constexpr int count = 100;
  spin_barrier barrier(count);
  peak held;
  crowd(count, [&](int) {
    const long ticket = barrier.arrive();
    held.record(static_cast<long>(weft::stats().held_threads));
    while (!barrier.is_open(ticket)) {
    }
  });
  EXPECT_LT(held.get(), 10);
}

GOROUTINE_TEST_ON(preemption, a_forgotten_foreign_call_ties_no_thread, 1) {
  constexpr int count = 50;
  spin_barrier barrier(count);
  counter ready;
  peak held;
  crowd(count, [&](int) {
    foreign::set_errno(0);
    ready.add(1);
    do {
      weft::sleep_for(100us);
    } while (ready.get() < count);
    held.record(static_cast<long>(weft::stats().held_threads));
    barrier.meet();
  });
  EXPECT_LT(held.get(), 10);
}

GOROUTINE_TEST_ON(preemption, a_loop_inside_inline_assembly_gives_up_its_proc, 1, 2) {
  EXPECT_TRUE(
      holds_when_preempted([arrived = std::make_shared<long>()](int index, spin_barrier& barrier) {
        errno = index;
        const long everyone = weft::max_procs() + 3;
        asm volatile("lock incq %0; 1: cmpq %1, %0; jl 1b" : "+m"(*arrived) : "r"(everyone) : "cc");
        barrier.meet();
        return errno == index;
      }));
}

// The three ways to refuse preemption, each around a callee.
using action = std::function<void()>;

WEFT_NOSPLIT void in_nosplit(const action& body) { body(); }

WEFT_NOPREEMPT void in_nopreempt(const action& body) {
  std::array<char, 20'000> frame_of_any_size{};
  opaque(&frame_of_any_size);
  body();
}

void in_no_preempt_scope(const action& body) {
  const weft::no_preempt guard;
  body();
}

using shield = void (*)(const action&);
constexpr std::array<shield, 3> shields{in_nosplit, in_nopreempt, in_no_preempt_scope};

// Runs `scenario` beside a rival for each shield. It must return true and leave preemption on.
void expect_of_each_shield(const std::function<bool(shield, const rival&)>& scenario) {
  const rival other;
  for (std::size_t index = 0; index < shields.size(); ++index) {
    other.await_step();
    EXPECT_TRUE(scenario(shields[index], other)) << "shield " << index;
    other.await_step();
  }
}

bool keeps_the_proc(shield protect, const rival& other, const action& work) {
  bool kept = false;
  protect([&] {
    const long before = other.steps();
    work();
    kept = other.steps() == before;
  });
  return kept;
}

WEFT_NOSPLIT bool rival_ran_in_nosplit_leaf(const rival& other) {
  return other.ran_while_computing();
}

template <class Rival>
struct shielded_members {
  const Rival* other;
  [[nodiscard]] WEFT_NOSPLIT bool nosplit() const { return other->ran_while_computing(); }
  [[nodiscard]] WEFT_NOPREEMPT bool nopreempt() const { return other->ran_while_computing(); }
};

GOROUTINE_TEST_ON(no_preemption, covers_leaves_members_templates_and_lambdas, 1) {
  const rival other;
  const shielded_members<rival> members{&other};
  const auto lambda = [&]() WEFT_NOSPLIT { return other.ran_while_computing(); };
  const std::array ran{rival_ran_in_nosplit_leaf(other), members.nosplit(), members.nopreempt(),
                       lambda()};
  other.await_step();
  EXPECT_EQ(ran, (std::array{false, false, false, false}));
}

GOROUTINE_TEST_ON(no_preemption, covers_callees_that_loop_call_and_grow, 1) {
  expect_of_each_shield([](shield protect, const rival& other) {
    return keeps_the_proc(protect, other, [] {
      compute();
      opaque(fibonacci(opaque(20)));
      at_depth(2000, [] { compute(); });
    });
  });
}

GOROUTINE_TEST_ON(no_preemption, covers_foreign_calls_and_their_callbacks, 1) {
  expect_of_each_shield([](shield protect, const rival& other) {
    return keeps_the_proc(protect, other, [] {
      usleep(3000);
      foreign::call([] { compute(); });
    });
  });
}

GOROUTINE_TEST_ON(no_preemption, nests, 1) {
  expect_of_each_shield([](shield protect, const rival& other) {
    return keeps_the_proc(protect, other, [] {
      for (const shield inner : shields) {
        inner([] { compute(1'000'000); });
        code_thrown_by([&] { inner([] { throw failure{}; }); });
      }
      compute();
    });
  });
}

GOROUTINE_TEST_ON(no_preemption, ends_when_an_exception_leaves, 1) {
  expect_of_each_shield([](shield protect, const rival& other) {
    const action thrower = [&] { protect([] { throw failure{1}; }); };
    const bool caught_here = code_thrown_by(thrower) == 1;
    other.await_step();
    return caught_here && foreign::catches(thrower);
  });
}

// The scope guard is left out: jumping over a destructor is undefined.
GOROUTINE_TEST_ON(no_preemption, ends_when_longjmp_leaves, 1) {
  const rival other;
  std::jmp_buf target;
  const action jump = [&] { std::longjmp(target, 1); };
  for (const shield protect : {in_nosplit, in_nopreempt}) {
    if (setjmp(target) == 0) protect(jump);
    other.await_step();
    const action shielded_jump = [&] { protect(jump); };
    EXPECT_TRUE(foreign::protected_call(target, shielded_jump));
    other.await_step();
  }
}

GOROUTINE_TEST_ON(no_preemption, outlasts_a_longjmp_that_stays_inside, 1) {
  expect_of_each_shield([](shield protect, const rival& other) {
    return keeps_the_proc(protect, other, [] {
      std::jmp_buf target;
      const action jump = [&] { std::longjmp(target, 1); };
      if (setjmp(target) == 0) in_nopreempt(jump);
      compute();
    });
  });
}

GOROUTINE_TEST_ON(no_preemption, allows_blocking_and_resumes_afterwards, 1) {
  expect_of_each_shield([](shield protect, const rival& other) {
    bool right = false;
    protect([&] {
      // Neither a child nor the next goroutine on this thread inherits the shield.
      weft::run([&] { other.await_step(); });
      weft::sleep_for(100us);
      weft::yield();
      right = !other.ran_while_computing();
    });
    return right;
  });
}

GOROUTINE_TEST_ON(no_preemption, a_loop_of_short_shields_is_preempted_between_them, 1) {
  expect_of_each_shield([](shield protect, const rival& other) {
    const long before = other.steps();
    bool kept = true;
    while (other.steps() == before) {
      kept = keeps_the_proc(protect, other, [] { compute(500'000); }) && kept;
    }
    return kept;
  });
}

WEFT_NOSPLIT int sum_nosplit_frames(int levels) {
  std::array<volatile int, 50> frame{};
  frame.front() = levels;
  frame.back() = levels;
  const int below = levels == 0 ? 0 : sum_nosplit_frames(levels - 1);
  return below + frame.front() + frame.back();
}

GOROUTINE_TEST(no_preemption, nosplit_functions_may_recurse_at_any_depth) {
  EXPECT_TRUE(holds_at_every_depth([] { return sum_nosplit_frames(opaque(30)) == 930; }));
}

WEFT_NOPREEMPT void catch_and_then(const action& thrower, const action& afterwards) {
  try {
    thrower();
  } catch (const failure&) {
    afterwards();
  }
}

WEFT_NOPREEMPT void land_and_then(std::jmp_buf& target, const action& jumper,
                                  const action& afterwards) {
  if (setjmp(target) == 0) jumper();
  afterwards();
}

GOROUTINE_TEST_ON(no_preemption, goes_on_after_a_landing_in_the_function_itself, 1) {
  const rival other;
  int undisturbed = 0;
  const action observe = [&] { undisturbed += other.ran_while_computing() ? 0 : 1; };
  catch_and_then([] { in_nosplit([] { throw failure{}; }); }, observe);
  other.await_step();
  std::jmp_buf target;
  const action jump = [&] { std::longjmp(target, 1); };
  land_and_then(target, [&] { in_nosplit(jump); }, observe);
  other.await_step();
  EXPECT_EQ(undisturbed, 2);
}

THREAD_TEST_ON(no_preemption, is_harmless_on_a_plain_thread, 1) {
  int calls = 0;
  for (const shield protect : shields) protect([&] { calls += weft::run([] { return 1; }); });
  EXPECT_EQ(calls, 3);
  EXPECT_EQ(sum_nosplit_frames(opaque(30)), 930);
}

}  // namespace
}  // namespace weft_test
