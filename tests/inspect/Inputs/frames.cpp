// One function for each way in which a frame can be laid out.

#include <alloca.h>

#include <array>
#include <csetjmp>
#include <cstdarg>
#include <weft/attributes.hpp>

void use(const void* object);
void take_nine(long, long, long, long, long, long, long, long, long);
void take_by_value(std::array<long, 40> block);

// NOLINTBEGIN(misc-use-internal-linkage): nothing here calls them.

long in_red_zone(long index) {
  std::array<volatile long, 12> words{};
  return words[index];
}

void probed() {
  std::array<char, 100'000> bytes;
  use(&bytes);
}

void dynamic(long size) {
  alignas(64) std::array<char, 64> aligned;
  for (long turn = 0; turn < size; ++turn) use(alloca(size));
  if (size > 3) use(alloca(5000));
  use(&aligned);
}

void realigned() {
  alignas(256) std::array<char, 64> aligned;
  use(&aligned);
}

void with_stack_arguments(long first) {
  take_nine(first, 2, 3, 4, 5, 6, 7, 8, 9);
  take_by_value({});
}

// NOLINTNEXTLINE(modernize-avoid-variadic-functions)
void variadic(int count, ...) {
  std::va_list rest;
  va_start(rest, count);
  use(&rest);
  va_end(rest);
}

void with_jump_buffer(void* kept) {
  std::jmp_buf buffer;
  // NOLINTNEXTLINE(modernize-avoid-setjmp-longjmp)
  if (setjmp(buffer) == 0) use(&buffer);
  use(kept);
}

WEFT_NOSPLIT void held(const volatile bool& done) {
  while (!done) use(nullptr);
}

// NOLINTEND(misc-use-internal-linkage)
