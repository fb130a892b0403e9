// Every register survives asynchronous preemption.
//
// An asm statement of several instructions is an unsafe range. So one statement loads the
// registers, the wait is a compiled loop that needs only integer registers, and another reads back.
#include <xmmintrin.h>

#include <array>
#include <numeric>

#include "foreign.hpp"
#include "support.hpp"

namespace weft_test {
namespace {

using probe = bool (*)(std::uint64_t seed, spin_barrier&);

// Preemption switches in user space, or keeps the thread after a foreign call: try both.
void expect_survival(probe holds) {
  constexpr int rounds = 8;
  const auto before = weft::stats().async_preemptions;
  for (const bool keep_thread : {false, true}) {
    EXPECT_TRUE(holds_when_preempted([&](int index, spin_barrier& barrier) {
      bool held = true;
      for (int round = 0; round < rounds; ++round) {
        if (keep_thread) foreign::set_errno(0);
        const std::uint64_t seed = 0x9E3779B97F4A7C15 * ((index * rounds) + round + 1);
        held = holds(seed, barrier) && held;
      }
      return held;
    })) << (keep_thread ? "keeping the thread" : "switching in user space");
  }
  EXPECT_GE(weft::stats().async_preemptions, before + (2 * rounds));
}

template <std::size_t Count>
std::array<std::uint64_t, Count> pattern(std::uint64_t seed) {
  std::array<std::uint64_t, Count> words{};
  std::iota(words.begin(), words.end(), seed);
  return words;
}

// A signal mostly lands just after the slow `pause`, where all fourteen are live even at -O0.
bool general_registers_hold(std::uint64_t seed, spin_barrier& barrier) {
  auto [r0, r1, r2, r3, r4, r5, r6, r7, r8, r9, r10, r11, r12, r13] = pattern<14>(seed);
  const long ticket = barrier.arrive();
  while (!barrier.is_open(ticket)) {
    asm volatile("pause"
                 : "+r"(r0), "+r"(r1), "+r"(r2), "+r"(r3), "+r"(r4), "+r"(r5), "+r"(r6), "+r"(r7),
                   "+r"(r8), "+r"(r9), "+r"(r10), "+r"(r11), "+r"(r12), "+r"(r13));
  }
  return std::array{r0, r1, r2, r3, r4, r5, r6, r7, r8, r9, r10, r11, r12, r13} ==
         pattern<14>(seed);
}

bool arithmetic_flags_hold(std::uint64_t seed, spin_barrier& barrier) {
  constexpr unsigned sign_zero_adjust_parity_carry = 0xD500;
  const unsigned flags = (seed >> 32) & sign_zero_adjust_parity_carry;
  const unsigned overflow = seed >> 63;
  bool held = true;
  const long ticket = barrier.arrive();
  while (!barrier.is_open(ticket)) {
    unsigned word = flags | overflow;
    asm volatile("add $0x7f, %%al" : "+a"(word) : : "cc");
    asm volatile("sahf" : : "a"(word) : "cc");
    asm volatile("pause");
    asm volatile("lahf" : "=a"(word));
    asm volatile("seto %%al" : "+a"(word));
    held = held && (word & (sign_zero_adjust_parity_carry | 1)) == (flags | overflow);
  }
  return held;
}

// The scheduler, and the goroutines that it runs, must not inherit the flag either.
bool direction_flag_holds(std::uint64_t seed, spin_barrier& barrier) {
  const bool backwards = (seed >> 63) != 0;
  const char* const start = "direction";
  bool held = true;
  const long ticket = barrier.arrive();
  while (!barrier.is_open(ticket)) {
    const char* cursor = start + 1;
    if (backwards) asm volatile("std");
    asm volatile("pause");
    asm volatile("lodsb" : "+S"(cursor) : : "rax", "memory");
    asm volatile("cld");
    held = held && cursor == (backwards ? start : start + 2);
  }
  return held;
}

// A stack that another goroutine left full would overflow here.
bool x87_registers_hold(std::uint64_t seed, spin_barrier& barrier) {
  const auto loaded = pattern<8>(seed);
  std::array<std::uint64_t, 8> found{};
  asm volatile(".irp n,0,1,2,3,4,5,6,7; fildll 8*\\n(%0); .endr" : : "r"(&loaded) : "memory");
  barrier.meet();
  asm volatile(".irp n,7,6,5,4,3,2,1,0; fistpll 8*\\n(%0); .endr" : : "r"(&found) : "memory");
  return found == loaded;
}

bool sse_control_and_status_hold(std::uint64_t seed, spin_barrier& barrier) {
  constexpr unsigned rounding_flushing_and_sticky_flags = 0xE07F;
  const unsigned original = _mm_getcsr();
  const unsigned loaded = _MM_MASK_MASK | ((seed >> 32) & rounding_flushing_and_sticky_flags);
  _mm_setcsr(loaded);
  barrier.meet();
  const unsigned found = _mm_getcsr();
  _mm_setcsr(original);
  return found == loaded;
}

#define LOW_VECTORS "0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15"
#define HIGH_VECTORS "16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31"

// Defines a probe for the registers `prefix`N of `bytes` each, which `move` loads and stores.
#define DEFINE_PROBE(name, move, prefix, numbers, count, bytes)                              \
  bool name(std::uint64_t seed, spin_barrier& barrier) {                                     \
    const auto loaded = pattern<(count) * (bytes) / 8>(seed);                                \
    auto found = pattern<(count) * (bytes) / 8>(0);                                          \
    asm volatile(".irp n," numbers "; " move " " #bytes "*\\n(%0), %%" prefix "\\n; .endr"   \
                 :                                                                           \
                 : "r"(&loaded)                                                              \
                 : "memory", "xmm0", "xmm1", "xmm2", "xmm3", "xmm4", "xmm5", "xmm6", "xmm7", \
                   "xmm8", "xmm9", "xmm10", "xmm11", "xmm12", "xmm13", "xmm14", "xmm15");    \
    barrier.meet();                                                                          \
    asm volatile(".irp n," numbers "; " move " %%" prefix "\\n, " #bytes "*\\n(%0); .endr"   \
                 :                                                                           \
                 : "r"(&found)                                                               \
                 : "memory");                                                                \
    return found == loaded;                                                                  \
  }

DEFINE_PROBE(sse_registers_hold, "movdqu", "xmm", LOW_VECTORS, 16, 16)
DEFINE_PROBE(avx_registers_hold, "vmovdqu", "ymm", LOW_VECTORS, 16, 32)
DEFINE_PROBE(avx512_registers_hold, "vmovdqu64", "zmm", LOW_VECTORS "," HIGH_VECTORS, 32, 64)
DEFINE_PROBE(mask_registers_hold, "kmovq", "k", "0,1,2,3,4,5,6,7", 8, 8)

// A leaf keeps its locals below the stack pointer.
[[gnu::noinline]] bool red_zone_holds(std::uint64_t seed, spin_barrier& barrier) {
  using block = std::uint64_t __attribute__((vector_size(16)));
  const block expected{seed, ~seed};
  const volatile block first = expected;
  const volatile block second = expected;
  const volatile block third = expected;
  const volatile block fourth = expected;
  const volatile block fifth = expected;
  const volatile block sixth = expected;
  const volatile block seventh = expected;
  barrier.meet();
  const block sum = first + second + third + fourth + fifth + sixth + seventh;
  return sum[0] == 7 * seed && sum[1] == 7 * ~seed;
}

GOROUTINE_TEST_ON(registers, general, 1, 2) { expect_survival(general_registers_hold); }
GOROUTINE_TEST_ON(registers, arithmetic_flags, 1, 2) { expect_survival(arithmetic_flags_hold); }
GOROUTINE_TEST_ON(registers, direction_flag, 1, 2) { expect_survival(direction_flag_holds); }
GOROUTINE_TEST_ON(registers, x87, 1, 2) { expect_survival(x87_registers_hold); }
GOROUTINE_TEST_ON(registers, mxcsr, 1, 2) { expect_survival(sse_control_and_status_hold); }
GOROUTINE_TEST_ON(registers, sse, 1, 2) { expect_survival(sse_registers_hold); }
GOROUTINE_TEST_ON(registers, red_zone, 1, 2) { expect_survival(red_zone_holds); }

GOROUTINE_TEST_ON(registers, avx2, 1, 2) {
  if (!__builtin_cpu_supports("avx2")) GTEST_SKIP() << "this CPU has no AVX2";
  expect_survival(avx_registers_hold);
}

GOROUTINE_TEST_ON(registers, avx512, 1, 2) {
  if (!__builtin_cpu_supports("avx512bw")) GTEST_SKIP() << "this CPU has no AVX-512";
  expect_survival(avx512_registers_hold);
  expect_survival(mask_registers_hold);
}

}  // namespace
}  // namespace weft_test
