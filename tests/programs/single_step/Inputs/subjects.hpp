// Small programs that between them use every sequence that the plugin emits and every way into and
// out of the runtime. Each gives a number that depends on all that it did.
#pragma once

#include <alloca.h>

#include <array>
#include <cerrno>
#include <cmath>
#include <csetjmp>
#include <cstdarg>
#include <cstdlib>
#include <cstring>
#include <map>
#include <mutex>
#include <string>
#include <weft/weft.hpp>

#include "stepper.hpp"

namespace subjects {

/// Keeps the optimiser from computing the answers.
inline volatile int three = 3;

inline thread_local long own_counter = 5;
inline WEFT_PER_THREAD thread_local long thread_scratch;

[[gnu::noinline]] inline long recurse(int depth) {
  volatile char padding[200];
  padding[depth] = static_cast<char>(depth);
  return depth == 0 ? 1 : 3 * recurse(depth - 1) + padding[depth];
}

inline long arithmetic() {
  long double wide = 1;
  double narrow = 0;
  unsigned long bits = 0x9e3779b97f4a7c15;
  std::array<float, 16> lanes{};
  for (int round = 0; round < three; ++round) {
    wide = wide * 1.5L + round;
    narrow += static_cast<double>(wide) / 7;
    bits = bits < (bits << 7U) ? bits * 31 : bits >> 3U;
    for (float& lane : lanes) lane += static_cast<float>(narrow);
  }
  return static_cast<long>(wide * 100 + narrow + lanes[9]) ^ static_cast<long>(bits >> 8U);
}

inline long growth() { return recurse(4 * three) + recurse(2 * three); }

struct alignas(64) wide_value {
  long words[9];
};

[[gnu::noinline]] inline long many(long a, long b, long c, long d, long e, long f, long g,
                                   wide_value h, double i) {
  const long misalignment = static_cast<long>(reinterpret_cast<std::uintptr_t>(&h) % 64);
  return recurse(three) + a + b + c + d + e + f + 7 * g + h.words[8] + static_cast<long>(i) +
         misalignment;
}

[[gnu::noinline]] inline long variadic(int count,
                                       ...) {  // NOLINT(modernize-avoid-variadic-functions)
  volatile unsigned char padding[700];
  padding[count] = 1;
  std::va_list list;
  va_start(list, count);
  long sum = padding[count];
  while (count-- > 0) sum = 3 * sum + va_arg(list, long);
  va_end(list);
  return sum;
}

inline long arguments() {
  auto* volatile indirect = many;
  return indirect(1, 2, 3, 4, 5, 6, three, {{1, 2, 3, 4, 5, 6, 7, 8, 9}}, 2.5) +
         variadic(3 * three, 1L, 2L, 3L, 4L, 5L, 6L, 7L, 8L, 9L);
}

inline long dynamic_frames() {
  long sum = 0;
  for (int round = 1; round <= three; ++round) {
    auto* memory = static_cast<volatile char*>(alloca(900UL * round));
    memory[0] = static_cast<char>(round);
    sum += recurse(1) + memory[0];
  }
  return sum;
}

inline long harmless_calls() {
  std::map<int, std::string> names;
  for (int key = 0; key < three; ++key) names[key].assign(20 + key, 'x');
  long sum = std::lround(std::exp(three));
  for (const auto& [key, name] : names) sum += key + static_cast<long>(std::strlen(name.c_str()));
  return sum;
}

inline long callbacks() {
  std::array<int, 4> values = {4, three, 9, 1};
  std::qsort(values.data(), values.size(), sizeof(int), [](const void* left, const void* right) {
    return *static_cast<const int*>(left) - *static_cast<const int*>(right);
  });
  std::array<char, 64> text{};
  std::snprintf(text.data(), text.size(), "%d%d%d%d%d", values[0], values[1], values[2], values[3],
                three);
  return std::strtol(text.data(), nullptr, 10);
}

[[gnu::noinline]] inline void throw_from(int depth, long& unwound) {
  struct counts_unwinding {
    long& total;
    ~counts_unwinding() { ++total; }
  } const guard{unwound};
  volatile char padding[600];
  padding[depth] = 1;
  if (depth == 0) throw padding[0] + 41;
  throw_from(depth - 1, unwound);
}

inline long exceptions() {
  long unwound = 0;
  try {
    throw_from(1, unwound);
  } catch (int thrown) {
    return 100 * thrown + unwound + std::uncaught_exceptions();
  }
  return -1;
}

// NOLINTBEGIN(modernize-avoid-setjmp-longjmp)
inline long long_jumps() {
  static std::jmp_buf target;
  if (const int value = setjmp(target)) return value + recurse(three);
  std::array<int, 2> values = {2, 1};
  std::qsort(values.data(), values.size(), sizeof(int),
             [](const void*, const void*) -> int { std::longjmp(target, 7); });
  return -1;
}
// NOLINTEND(modernize-avoid-setjmp-longjmp)

inline long thread_state() {
  own_counter += three;
  const long own = recurse(1) + own_counter;
  errno = EDOM;
  thread_scratch = three;
  static std::recursive_mutex lock;
  const std::scoped_lock held(lock);
  return own + recurse(1) + errno + thread_scratch;
}

WEFT_NOSPLIT inline long unchecked(long value) { return value + recurse(three); }

inline long holds() {
  const long first = unchecked(three);
  const weft::no_preempt guard;
  return first + unchecked(first);
}

inline long messages() {
  const weft::chan<std::string> words;
  const weft::chan<long> sizes(1);
  weft::go([=] {
    for (const std::string& word : words) sizes.send(static_cast<long>(word.size()));
  });
  words.send(std::string(three, 'w'));
  start_stepping();
  const long size = *sizes.recv();
  start_stepping();
  words.close();
  weft::yield();
  return size;
}

struct subject {
  const char* name;
  long (*run)();
};

inline constexpr subject all[] = {
    {"arithmetic", arithmetic},
    {"growth", growth},
    {"arguments", arguments},
    {"dynamic frames", dynamic_frames},
    {"harmless calls", harmless_calls},
    {"callbacks", callbacks},
    {"exceptions", exceptions},
    {"long jumps", long_jumps},
    {"thread state", thread_state},
    {"holds", holds},
    {"messages", messages},
};

}  // namespace subjects
