// A stand-in for a prebuilt library: foreign.cpp is compiled without the plugin, and fortified.
#pragma once

#include <array>
#include <atomic>
#include <bit>
#include <csetjmp>
#include <cstdarg>
#include <cstdint>
#include <functional>
#include <mutex>
#include <string>

namespace foreign {

using callback = std::function<void()>;

void call(const callback& body);

// Adds one to `cleanups` from a destructor, however `body` ends.
void call_with_cleanup(const callback& body, int& cleanups);

// Whether `body` threw.
bool catches(const callback& body);

// Throws std::runtime_error.
[[noreturn]] void throw_error(const char* message);

// Errors in the manner of Lua. Returns whether something jumped to `target`.
bool protected_call(std::jmp_buf& target, const callback& body);
[[noreturn]] void jump_to(std::jmp_buf& target);

// Writes all over a frame of 512 KiB, and returns `seed` as read back from it.
int use_huge_frame(int seed);

void spin_until(const std::atomic<bool>& flag);

// Both kinds of code hold a copy of this, and the linker keeps only one.
[[gnu::noinline]] inline void spin_in_shared_inline(const std::atomic<bool>& flag) {
  while (!flag) {
  }
}

void lock(std::mutex& mutex);
void unlock(std::mutex& mutex);

void set_errno(int value);

extern thread_local int thread_value;
extern thread_local std::string thread_text;  // Starts as "foreign".
int* thread_value_address();
std::string* thread_text_address();

// Adds up 1 to `count` with goroutines, a channel and a wait group.
int sum_with_goroutines(int count);

// Arguments that travel on the stack, and a digest that depends on each one's value and place.
struct large {
  std::array<long, 300> words;
};

struct alignas(64) aligned {
  long word;
};

constexpr long weigh(long double number) { return static_cast<long>(number * 4); }
inline long weigh(const large& value) { return value.words.front() + (3 * value.words.back()); }
inline long weigh(const aligned& value) {
  const void* volatile address = &value;
  return std::bit_cast<std::uintptr_t>(+address) % alignof(aligned) == 0 ? value.word : -1;
}

template <class... Arguments>
[[gnu::always_inline]] inline long digest(const Arguments&... arguments) {
  long result = 0;
  ((result = (result * 3) + weigh(arguments)), ...);
  return result;
}

// Reads `triples` times a long, a double and a long double.
inline long digest_list(int triples, std::va_list arguments) {
  long result = 0;
  for (int index = 0; index < triples; ++index) {
    const long integer = va_arg(arguments, long);
    const double real = va_arg(arguments, double);
    const long double extended = va_arg(arguments, long double);
    result = (result * 3) + digest(integer, real, extended);
  }
  return result;
}

using mixed_signature = long(long, long, long, long, long, long, char, double, long double, large,
                             short, aligned, long);
mixed_signature digest_mixed;

// Calls `target` with 1 to 13; the ends of the large argument both hold 10.
[[gnu::always_inline]] inline long pass_mixed(mixed_signature* target) {
  large value{};
  value.words.front() = value.words.back() = 10;
  return target(1, 2, 3, 4, 5, 6, 7, 8, 9, value, 11, aligned{12}, 13);
}
long call_mixed(mixed_signature* target);

using variadic_signature = long(int, ...);
variadic_signature digest_variadic;

// Passes more integers and doubles than there are registers for.
[[gnu::always_inline]] inline long pass_variadic(variadic_signature* target) {
  return target(10, 1L, 1.25, 1.5L, 2L, 2.25, 2.5L, 3L, 3.25, 3.5L, 4L, 4.25, 4.5L, 5L, 5.25, 5.5L,
                6L, 6.25, 6.5L, 7L, 7.25, 7.5L, 8L, 8.25, 8.5L, 9L, 9.25, 9.5L, 10L, 10.25, 10.5L);
}
long call_variadic(variadic_signature* target);

}  // namespace foreign
