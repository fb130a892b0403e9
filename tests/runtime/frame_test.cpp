// Unusual frames and ways of leaving them, each swept across the edges of stack segments.
#include <alloca.h>

#include <array>
#include <coroutine>
#include <csetjmp>
#include <cstring>
#include <string_view>

#include "support.hpp"

namespace weft_test {
namespace {

// Runs `body` as a goroutine, which calls its argument where the stack should be no larger.
testing::AssertionResult stack_stays_bounded(
    const std::function<void(const std::function<void()>&)>& body) {
  constexpr long bound = 512L * 1024;
  const auto before = static_cast<long>(weft::stats().stack_bytes);
  peak most;
  weft::run([&] { body([&] { most.record(static_cast<long>(weft::stats().stack_bytes)); }); });
  if (most.get() > 0 && most.get() - before < bound) return testing::AssertionSuccess();
  return testing::AssertionFailure() << "stacks went from " << before << " to " << most.get();
}

// Fills a block, lets others run, and checks it.
bool block_is_usable(void* block, std::size_t size) {
  const auto fill = static_cast<char>(weft::goroutine_id());
  std::memset(block, fill, size);
  at_depth(3, [] { weft::yield(); });
  return std::string_view(static_cast<char*>(block), size).find_first_not_of(fill) ==
         std::string_view::npos;
}

template <std::size_t Alignment>
[[gnu::noinline]] bool aligned_local_is_usable() {
  alignas(Alignment) std::array<char, 64> local;
  return is_aligned(&local, Alignment) && block_is_usable(&local, sizeof local);
}

GOROUTINE_TEST(frames, over_aligned_locals) {
  EXPECT_TRUE(holds_at_every_depth([] {
    return aligned_local_is_usable<32>() && aligned_local_is_usable<512>() &&
           aligned_local_is_usable<8192>();
  }));
}

[[gnu::noinline]] bool alloca_blocks_are_usable(std::size_t largest) {
  char* const first = static_cast<char*>(alloca(opaque(std::size_t{24})));
  std::memcpy(first, "kept", 5);
  bool usable = true;
  for (std::size_t size = 1; size <= largest; size *= 7) {
    void* const block = __builtin_alloca_with_align(size, 512);  // In bits.
    usable = usable && is_aligned(static_cast<char*>(block), 64) && block_is_usable(block, size);
  }
  return usable && std::string_view(first) == "kept";
}

GOROUTINE_TEST(frames, alloca_of_any_size) {
  EXPECT_TRUE(holds_at_every_depth([] { return alloca_blocks_are_usable(opaque(3000)); }));
  EXPECT_TRUE(alloca_blocks_are_usable(opaque(1'000'000)));
}

[[gnu::noinline]] void with_arrays(int rounds, std::size_t size,
                                   const std::function<void(char*, std::size_t)>& use) {
  for (int round = 0; round < rounds; ++round) {
#pragma clang diagnostic push
#pragma clang diagnostic ignored "-Wvla-cxx-extension"
    char array[size + round];
#pragma clang diagnostic pop
    use(array, sizeof array);
  }
}

GOROUTINE_TEST(frames, variable_length_arrays_nest) {
  EXPECT_TRUE(holds_at_every_depth([] {
    bool usable = true;
    with_arrays(2, 100, [&](char* outer, std::size_t) {
      *outer = 'o';
      with_arrays(2, 2000, [&](char* inner, std::size_t size) {
        usable = usable && block_is_usable(inner, size);
      });
      usable = usable && *outer == 'o';
    });
    return usable;
  }));
}

GOROUTINE_TEST_ON(frames, dynamic_blocks_are_freed_however_their_scope_ends, 1) {
  EXPECT_TRUE(stack_stays_bounded([](const auto& measure) {
    with_arrays(1000, 10'000, [&](char*, std::size_t) { measure(); });
    std::jmp_buf target;
    const std::function<void(char*, std::size_t)> jump = [&](char*, std::size_t) {
      std::longjmp(target, 1);
    };
    for (volatile int round = 0; round < 200; round = round + 1) {
      code_thrown_by([] { with_arrays(1, 10'000, [](char*, std::size_t) { throw failure{}; }); });
      if (setjmp(target) == 0) with_arrays(1, 10'000, jump);
      measure();
    }
  }));
}

// The block is made before the jump or throw, and must outlive it; so must one made afterwards.
[[gnu::noinline]] bool alloca_outlives_a_landing(std::size_t size, bool by_exception) {
  std::jmp_buf target;
  const std::function<void()> leave = [&] {
    if (by_exception) throw failure{};
    std::longjmp(target, 1);
  };
  char* const volatile before = static_cast<char*>(alloca(size));
  std::memset(before, 'b', size);
  try {
    if (setjmp(target) == 0) at_depth(20, leave);
  } catch (const failure&) {
    weft::yield();
  }
  void* const after = alloca(size);
  return block_is_usable(after, size) && aligned_local_is_usable<8192>() &&
         std::string_view(before, size).find_first_not_of('b') == std::string_view::npos;
}

GOROUTINE_TEST(frames, alloca_beside_a_handler_or_a_jump_target) {
  for (const bool by_exception : {false, true}) {
    EXPECT_TRUE(holds_at_every_depth([=] {
      return alloca_outlives_a_landing(opaque(40), by_exception) &&
             alloca_outlives_a_landing(opaque(5000), by_exception);
    }));
  }
}

// Jumps back from `frames` down, twice, and then uses the stack again.
bool longjmp_returns_from(int frames) {
  std::jmp_buf target;
  volatile int landings = 0;
  const std::function<void(int)> dive = [&](int left) {
    if (left == 0) {
      weft::yield();
      std::longjmp(target, 1);
    }
    dive(left - 1);
    opaque(left);
  };
  if (setjmp(target) != 0) landings = landings + 1;
  if (landings < 2) dive(frames);
  return landings == 2 && aligned_local_is_usable<512>();
}

GOROUTINE_TEST(frames, longjmp_across_segments) {
  EXPECT_TRUE(holds_at_every_depth([] { return longjmp_returns_from(0); }));
  EXPECT_TRUE(holds_at_every_depth([] { return longjmp_returns_from(30); }));
  EXPECT_TRUE(stack_stays_bounded([](const auto& measure) {
    for (int round = 0; round < 200; ++round) EXPECT_TRUE(longjmp_returns_from(100));
    measure();
  }));
}

GOROUTINE_TEST(frames, siglongjmp_across_segments) {
  EXPECT_TRUE(holds_at_every_depth([] {
    sigjmp_buf target;
    const std::function<void()> jump = [&] { siglongjmp(target, 7); };
    if (sigsetjmp(target, 1) == 7) return aligned_local_is_usable<512>();
    at_depth(30, jump);
    return false;
  }));
}

// A lazy task that resumes its awaiter by symmetric transfer.
// NOLINTBEGIN(readability-convert-member-functions-to-static): the compiler calls them on objects.
class task {
 public:
  struct promise_type {
    long result = 0;
    std::coroutine_handle<> awaiter = std::noop_coroutine();

    struct transfer : std::suspend_always {
      std::coroutine_handle<> await_suspend(std::coroutine_handle<promise_type> self) noexcept {
        return self.promise().awaiter;
      }
    };
    task get_return_object() {
      return task(std::coroutine_handle<promise_type>::from_promise(*this));
    }
    std::suspend_always initial_suspend() { return {}; }
    transfer final_suspend() noexcept { return {}; }
    void return_value(long value) { result = value; }
    void unhandled_exception() { throw; }
  };

  task(const task&) = delete;
  task& operator=(const task&) = delete;
  ~task() { handle_.destroy(); }

  bool await_ready() { return false; }
  std::coroutine_handle<> await_suspend(std::coroutine_handle<> awaiter) {
    handle_.promise().awaiter = awaiter;
    return handle_;
  }
  [[nodiscard]] long await_resume() const { return handle_.promise().result; }

  long resume() {
    handle_.resume();
    return await_resume();
  }

 private:
  explicit task(std::coroutine_handle<promise_type> handle) : handle_(handle) {}
  std::coroutine_handle<promise_type> handle_;
};
// NOLINTEND(readability-convert-member-functions-to-static)

task one() {
  std::array<char, 600> forces_growth{};
  co_return 1 + opaque(&forces_growth)->back();
}

task count_by_awaiting(int count, std::function<void()> at_end) {
  long total = 0;
  for (int index = 0; index < count; ++index) total += co_await one();
  at_end();
  co_return total;
}

GOROUTINE_TEST(frames, symmetric_transfer_needs_no_stack) {
  EXPECT_TRUE(holds_at_every_depth(
      [] { return count_by_awaiting(10, [] { weft::yield(); }).resume() == 10; }));
  EXPECT_TRUE(stack_stays_bounded([](const auto& measure) {
    const int count = scaled(400'000);
    EXPECT_EQ(count_by_awaiting(count, measure).resume(), count);
  }));
}

task count_resumers(int count) {
  long changes = 0;
  for (int index = 0; index < count; ++index) {
    const std::uint64_t before = weft::goroutine_id();
    co_await std::suspend_always();
    if (weft::goroutine_id() != before) ++changes;
  }
  co_return changes;
}

GOROUTINE_TEST(frames, a_coroutine_may_move_between_goroutines) {
  task travelling = count_resumers(10);
  for (int index = 0; index < 10; ++index) weft::run([&] { travelling.resume(); });
  EXPECT_EQ(travelling.resume(), 10);
}

// Alternates between a small and a large frame, like the handlers of a threaded interpreter.
template <std::size_t Size, std::size_t Other>
[[gnu::noinline]] long bounce(long left, long total, const std::function<void()>& at_end) {
  std::array<char, Size> frame;
  opaque(&frame);
  if (left == 0) {
    at_end();
    return total;
  }
  [[clang::musttail]] return opaque(&bounce<Other, Size>)(left - 1, total + 2, at_end);
}

GOROUTINE_TEST(frames, guaranteed_tail_calls_need_no_stack) {
  EXPECT_TRUE(holds_at_every_depth([] { return bounce<8, 700>(20, 0, [] {}) == 40; }));
  EXPECT_TRUE(stack_stays_bounded(
      [](const auto& measure) { EXPECT_EQ((bounce<8, 700>(50'000, 0, measure)), 100'000); }));
}

}  // namespace
}  // namespace weft_test
