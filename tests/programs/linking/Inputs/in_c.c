// A workload in C.

#include <complex.h>
#include <errno.h>
#include <stdlib.h>

#include "workload.h"

static _Thread_local int owner;

static int descending(const void* left, const void* right) {
  return *(const int*)right - *(const int*)left;
}

// Each level has a variable-length array of its own.
static long sum_levels(int count) {
  if (count == 0) return 0;
  int numbers[count];
  for (int index = 0; index < count; ++index) numbers[index] = index * 7 % count;
  const long below = sum_levels(count - 1);
  qsort(numbers, count, sizeof numbers[0], descending);
  return below + numbers[0] + numbers[count / 2];
}

#if __has_attribute(nosplit)
__attribute__((nosplit))
#endif
static int twice(int value) {
  return 2 * value;
}

void workload(int seed, FILE* report) {
  owner = seed;
  if (seed == 0) expect_preemption(spin);
  block();
  errno = seed + 1;
  spin_until_tick();
  const int error = errno;
  const long double complex root = csqrtl(-(long double)(seed * seed));
  fprintf(report, "%d %d %ld %.3Lf\n", twice(owner), error, sum_levels(60 + seed), cimagl(root));
}
