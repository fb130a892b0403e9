// Unusual frames and calling conventions, each swept across the edges of stack segments.
#include <alloca.h>
#include <immintrin.h>

#include <array>
#include <complex>
#include <coroutine>
#include <csetjmp>
#include <cstdarg>
#include <cstdio>
#include <cstring>
#include <string_view>
#include <utility>

#include "foreign.hpp"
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

template <class... Arguments>
[[gnu::noinline]] long digest_by_value(Arguments... arguments) {
  std::array<char, 600> forces_growth{};
  opaque(&forces_growth);
  return foreign::digest(arguments...);
}

[[gnu::noinline]] long digest_variadic(int triples, ...) {
  std::va_list arguments;
  std::va_list again;
  va_start(arguments, triples);
  va_copy(again, arguments);
  const long first = foreign::digest_list(triples, arguments);
  weft::yield();
  const long second = foreign::digest_list(triples, again);
  va_end(again);
  va_end(arguments);
  return first == second ? first : -1;
}

// The expected digests come from calls that foreign code makes to itself.
GOROUTINE_TEST(frames, stack_arguments_pass_between_both_kinds_of_code) {
  const long expected = foreign::call_mixed(foreign::digest_mixed);
  EXPECT_TRUE(holds_at_every_depth([&] {
    foreign::mixed_signature* const managed = digest_by_value;
    return foreign::pass_mixed(managed) == expected &&
           foreign::pass_mixed(opaque(managed)) == expected &&
           foreign::pass_mixed(foreign::digest_mixed) == expected &&
           foreign::pass_mixed(opaque(&foreign::digest_mixed)) == expected &&
           foreign::call_mixed(managed) == expected;
  }));
}

GOROUTINE_TEST(frames, variadic_arguments_pass_between_both_kinds_of_code) {
  const long expected = foreign::call_variadic(foreign::digest_variadic);
  EXPECT_TRUE(holds_at_every_depth([&] {
    return foreign::pass_variadic(digest_variadic) == expected &&
           foreign::pass_variadic(opaque(&digest_variadic)) == expected &&
           foreign::pass_variadic(foreign::digest_variadic) == expected &&
           foreign::pass_variadic(opaque(&foreign::digest_variadic)) == expected &&
           foreign::call_variadic(digest_variadic) == expected;
  }));
}

GOROUTINE_TEST(frames, every_argument_register_survives_growth) {
  EXPECT_TRUE(holds_at_every_depth([] {
    const auto pass = [](auto... values) {
      return opaque(&digest_by_value<decltype(values)...>)(values...) == foreign::digest(values...);
    };
    return pass(1, 2, 3, 4, 5, 6, 1.25, 2.25, 3.25, 4.25, 5.25, 6.25, 7.25, 8.25) &&
           pass(1, 2, 3, 4, 5, 6, 7) && pass(1, 2, 3, 4, 5, 6, 7, 8.5F, 9.5L);
  }));
}

[[gnu::format(printf, 2, 3)]] int format_into(std::array<char, 64>& text, const char* format, ...) {
  std::va_list arguments;
  va_start(arguments, format);
  const int length = std::vsnprintf(text.data(), text.size(), format, arguments);
  va_end(arguments);
  return length;
}

GOROUTINE_TEST(frames, a_va_list_can_be_handed_to_libc) {
  EXPECT_TRUE(holds_at_every_depth([] {
    std::array<char, 64> text{};
    format_into(text, "%d %d %d %d %d %s %.1f %.1Lf", 1, 2, 3, 4, 5, "six", 7.5, 8.5L);
    return std::string_view(text.data()) == "1 2 3 4 5 six 7.5 8.5";
  }));
}

template <class Value>
[[gnu::noinline]] Value echo(Value value) {
  std::array<char, 600> forces_growth{};
  opaque(&forces_growth);
  return *opaque(&value);
}

template <class Value>
bool echoes(Value value) {
  return opaque(&echo<Value>)(value) == value;
}

GOROUTINE_TEST(frames, every_kind_of_result_survives_the_return) {
  EXPECT_TRUE(holds_at_every_depth([] {
    return echoes(std::array{1L, 2L}) && echoes(std::array{1.5, 2.5}) && echoes(3.5L) &&
           echoes(std::complex(4.5L, 5.5L).__rep()) && echoes(std::array<long, 100>{6, 7}) &&
           echoes(std::pair(8L, 9.5));
  }));
}

[[gnu::noinline, gnu::target("avx2")]] __m256i add_vectors(__m256i left, __m256i right) {
  std::array<char, 3000> forces_growth;
  opaque(&forces_growth);
  return left + right;
}

[[gnu::target("avx2")]] bool wide_vectors_pass() {
  const __m256i sum = opaque(&add_vectors)(__m256i{1, 2, 3, 4}, __m256i{10, 20, 30, 40});
  return sum[0] == 11 && sum[1] == 22 && sum[2] == 33 && sum[3] == 44;
}

GOROUTINE_TEST(frames, wide_vector_arguments_and_results_survive_growth) {
  if (!__builtin_cpu_supports("avx2")) GTEST_SKIP() << "this CPU has no AVX2";
  EXPECT_TRUE(holds_at_every_depth(wide_vectors_pass));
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

// A lazy task that resumes its awaiter by symmetric transfer.
class task {
 public:
  struct promise_type {
    long result = 0;
    std::coroutine_handle<> awaiter = std::noop_coroutine();

    struct transfer : std::suspend_always {
      static std::coroutine_handle<> await_suspend(
          std::coroutine_handle<promise_type> self) noexcept {
        return self.promise().awaiter;
      }
    };
    task get_return_object() {
      return task(std::coroutine_handle<promise_type>::from_promise(*this));
    }
    static std::suspend_always initial_suspend() { return {}; }
    static transfer final_suspend() noexcept { return {}; }
    void return_value(long value) { result = value; }
    static void unhandled_exception() { throw; }
  };

  task(const task&) = delete;
  task& operator=(const task&) = delete;
  ~task() { handle_.destroy(); }

  static bool await_ready() { return false; }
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

task one() { co_return echo(1L); }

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
