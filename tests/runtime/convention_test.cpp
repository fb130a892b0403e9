// Arguments and results of every kind, each swept across the edges of stack segments.
#include <immintrin.h>

#include <array>
#include <complex>
#include <cstdarg>
#include <cstdio>
#include <memory>
#include <string_view>
#include <utility>

#include "foreign.hpp"
#include "support.hpp"

namespace weft_test {
namespace {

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
GOROUTINE_TEST(conventions, stack_arguments_pass_between_both_kinds_of_code) {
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

GOROUTINE_TEST(conventions, variadic_arguments_pass_between_both_kinds_of_code) {
  const long expected = foreign::call_variadic(foreign::digest_variadic);
  EXPECT_TRUE(holds_at_every_depth([&] {
    return foreign::pass_variadic(digest_variadic) == expected &&
           foreign::pass_variadic(opaque(&digest_variadic)) == expected &&
           foreign::pass_variadic(foreign::digest_variadic) == expected &&
           foreign::pass_variadic(opaque(&foreign::digest_variadic)) == expected &&
           foreign::call_variadic(digest_variadic) == expected;
  }));
}

GOROUTINE_TEST(conventions, every_argument_register_survives_growth) {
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

GOROUTINE_TEST(conventions, a_va_list_can_be_handed_to_libc) {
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

GOROUTINE_TEST(conventions, every_kind_of_result_survives_the_return) {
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

GOROUTINE_TEST(conventions, wide_vector_arguments_and_results_survive_growth) {
  if (!__builtin_cpu_supports("avx2")) GTEST_SKIP() << "this CPU has no AVX2";
  EXPECT_TRUE(holds_at_every_depth(wide_vectors_pass));
}

GOROUTINE_TEST_ON(conventions, an_argument_may_be_larger_than_a_segment, 1) {
  EXPECT_TRUE(holds_at_every_depth([] { return echoes(std::array<char, 70'000>{1, 2, 3}); }));
}

// Defines a check that a caller's values and stack arguments survive a call with `convention`,
// whose callee grows its stack and blocks.
#define DEFINE_CONVENTION_CHECK(convention)                                                   \
  [[gnu::noinline]] __attribute__((convention)) long convention##_callee(                     \
      long first, long second, long third, long fourth, long fifth, long sixth, long seventh, \
      double real) {                                                                          \
    std::array<char, 600> forces_growth;                                                      \
    opaque(&forces_growth);                                                                   \
    weft::yield();                                                                            \
    return foreign::digest(first, second, third, fourth, fifth, sixth, seventh, real);        \
  }                                                                                           \
  bool convention##_holds() {                                                                 \
    return survives([](auto... arguments) __attribute__((always_inline)) {                    \
      return convention##_callee(arguments...) + opaque(&convention##_callee)(arguments...);  \
    });                                                                                       \
  }

// Keeps as many values live across `call` as any convention could leave in registers.
template <class Call, std::size_t... Index>
[[gnu::always_inline]] inline bool survives(Call call, std::index_sequence<Index...> /*indices*/) {
  const std::array integers{opaque(Index)...};
  const std::array reals{static_cast<double>(opaque(Index))...};
  const long result =
      call(opaque(1), opaque(2), opaque(3), opaque(4), opaque(5), opaque(6), opaque(7), 8.5);
  return result == 2 * foreign::digest(1, 2, 3, 4, 5, 6, 7, 8.5) &&
         ((integers[Index] == opaque(Index) && reals[Index] == opaque(Index)) && ...);
}

template <class Call>
[[gnu::always_inline]] inline bool survives(Call call) {
  return survives(call, std::make_index_sequence<14>());
}

DEFINE_CONVENTION_CHECK(sysv_abi)
DEFINE_CONVENTION_CHECK(ms_abi)
DEFINE_CONVENTION_CHECK(preserve_most)
DEFINE_CONVENTION_CHECK(preserve_all)
DEFINE_CONVENTION_CHECK(preserve_none)

GOROUTINE_TEST_ON(conventions, sysv_abi, 1) { EXPECT_TRUE(holds_at_every_depth(sysv_abi_holds)); }
GOROUTINE_TEST_ON(conventions, ms_abi, 1) { EXPECT_TRUE(holds_at_every_depth(ms_abi_holds)); }
GOROUTINE_TEST_ON(conventions, preserve_most, 1) {
  EXPECT_TRUE(holds_at_every_depth(preserve_most_holds));
}
GOROUTINE_TEST_ON(conventions, preserve_all, 1) {
  EXPECT_TRUE(holds_at_every_depth(preserve_all_holds));
}
GOROUTINE_TEST_ON(conventions, preserve_none, 1) {
  EXPECT_TRUE(holds_at_every_depth(preserve_none_holds));
}

struct first_base {
  virtual ~first_base() = default;
  long bias = 0;
};

struct second_base {
  virtual ~second_base() = default;
  virtual long fixed(foreign::large block, long double extended) = 0;
  virtual long variadic(int triples, ...) = 0;
};

struct derived : first_base, second_base {
  long fixed(foreign::large block, long double extended) override {
    return bias + digest_by_value(block, extended);
  }
  long variadic(int triples, ...) override {
    std::va_list arguments;
    va_start(arguments, triples);
    const long result = foreign::digest_list(triples, arguments);
    va_end(arguments);
    return bias + result;
  }
};

GOROUTINE_TEST(conventions, thunks_forward_stack_and_variadic_arguments) {
  EXPECT_TRUE(holds_at_every_depth([] {
    derived object;
    auto* const base = opaque<second_base*>(&object);
    const foreign::large block{{5}};
    return base->fixed(block, 2.5L) == foreign::digest(block, 2.5L) &&
           base->variadic(1, 1L, 2.5, 3.5L) == foreign::digest(1, 2.5, 3.5L);
  }));
}

}  // namespace
}  // namespace weft_test
