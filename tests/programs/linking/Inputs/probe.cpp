// A workload with one of everything that the plugin rewrites, to build under many flags.

#include <alloca.h>

#include <cmath>
#include <csetjmp>
#include <cstdarg>
#include <cstdlib>

#include "frames.hpp"
#include "workload.h"

// In prebuilt.cpp.
int prebuilt_huge_frame(int value);
long prebuilt_call(long (*callback)(long), long value);

namespace {

thread_local int calls;

[[gnu::noinline]] double sum(int count, ...) {
  std::va_list terms;
  va_start(terms, count);
  double total = 0;
  for (int index = 0; index < count; ++index) total += va_arg(terms, double) * va_arg(terms, int);
  va_end(terms);
  return total;
}

// Large enough for stack-clash probes, and with an array for the stack protector to guard.
[[gnu::noinline]] long large_frame(long value) {
  alignas(64) char fixed[40'000];
  auto* dynamic = static_cast<char*>(alloca(value * 1000 + 32));
  snprintf(dynamic, 32, "%ld", value);
  strcpy(fixed, dynamic);
  escape(fixed);
  return std::strtol(fixed, nullptr, 10) +
         (reinterpret_cast<unsigned long>(fixed) % 64 == 0 ? 0 : -1000);
}

[[gnu::noinline]] void jump_from(int depth, std::jmp_buf& landing) {
  if (depth == 0) std::longjmp(landing, 1);
  if (depth > 0) jump_from(depth - 1, landing);
  escape(&depth);
}

int caught(int seed) {
#if __cpp_exceptions
  try {
    prebuilt_call(
        [](long value) {
          at_depth(100, [value] { throw value; });
          return 0L;
        },
        seed);
  } catch (long thrown) {
    return static_cast<int>(thrown);
  }
  return -1;
#else
  return seed;
#endif
}

}  // namespace

void workload(int seed, FILE* report) {
  const int first_calls = calls;
  if (seed == 0) expect_preemption(spin);
  long total = 0;
  at_every_depth([&] {
    total += prebuilt_call(large_frame, seed) + ++calls - first_calls;
    total += std::lround(sum(5, 0.5, 2, 1.5, 4, std::exp(seed), 6, 3.5, 8, 4.5, seed));
  });
  block();
  std::jmp_buf landing;
  if (setjmp(landing) == 0) jump_from(500, landing);
  // The back end turns this division into a call.
  const auto wide = (static_cast<__uint128_t>(total) << 64) / (seed + 3);
  fprintf(report, "%ld %d %d %d %lu\n", total, calls - first_calls, caught(seed),
          prebuilt_huge_frame(seed), static_cast<unsigned long>(wide));
}
