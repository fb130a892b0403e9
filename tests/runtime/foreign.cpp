#include "foreign.hpp"

#include <cerrno>
#include <chrono>
#include <cstddef>
#include <memory>
#include <stdexcept>
#include <weft/weft.hpp>

namespace foreign {

thread_local int thread_value = 0;
thread_local std::string thread_text = "foreign";

void call(const callback& body) {
  body();
  asm volatile("");  // Not a tail call: a foreign frame must stay on the stack.
}

void call_with_cleanup(const callback& body, int& cleanups) {
  const auto count = [](int* total) { ++*total; };
  const std::unique_ptr<int, decltype(count)> cleanup(&cleanups);
  body();
}

bool catches(const callback& body) {
  try {
    body();
  } catch (...) {
    return true;
  }
  return false;
}

void throw_error(const char* message) { throw std::runtime_error(message); }

bool protected_call(std::jmp_buf& target, const callback& body) {
  if (setjmp(target) != 0) return true;
  body();
  return false;
}

void jump_to(std::jmp_buf& target) { std::longjmp(target, 1); }

int use_huge_frame(int seed) {
  constexpr std::size_t words = std::size_t{512} * 1024 / sizeof(int);
  std::array<volatile int, words> frame;
  for (std::size_t index = 0; index < words; index += 16) frame[index] = seed;
  return frame[words / 2];
}

void spin_until(const std::atomic<bool>& flag) { spin_in_shared_inline(flag); }

void lock(std::mutex& mutex) { mutex.lock(); }
void unlock(std::mutex& mutex) { mutex.unlock(); }

void set_errno(int value) { errno = value; }

int* thread_value_address() { return &thread_value; }
std::string* thread_text_address() { return &thread_text; }

int sum_with_goroutines(int count) {
  const weft::chan<int> terms;
  weft::wait_group senders;
  for (int term = 1; term <= count; ++term) {
    senders.go([=] {
      weft::sleep_for(std::chrono::microseconds(term));
      terms.send(term);
    });
  }
  const int sum = weft::run([&] {
    int total = 0;
    for (int index = 0; index < count; ++index) total += terms.recv().value_or(0);
    return total;
  });
  senders.wait();
  return sum;
}

long digest_mixed(long first, long second, long third, long fourth, long fifth, long sixth,
                  char byte, double real, long double extended, large block, short half,
                  aligned line, long last) {
  return digest(first, second, third, fourth, fifth, sixth, byte, real, extended, block, half, line,
                last);
}

long call_mixed(mixed_signature* target) { return pass_mixed(target); }

long digest_variadic(int triples, ...) {
  std::va_list arguments;
  va_start(arguments, triples);
  const long result = digest_list(triples, arguments);
  va_end(arguments);
  return result;
}

long call_variadic(variadic_signature* target) { return pass_variadic(target); }

}  // namespace foreign
