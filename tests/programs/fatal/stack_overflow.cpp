// A stack that passes its limit ends the process with a message and a backtrace.
//
// RUN: %managed %s -o %t
// DEFINE: %{overflows} = %run --fatal 'stack overflow.*recurse.*recurse'
// RUN: %{overflows} %t large-frames
// RUN: %{overflows} --procs 1 --no-stress %t small-frames
// RUN: %{overflows} %t through-callbacks
// RUN: %run --fatal 'stack overflow' %t alloca
// RUN: %run %t near-the-limit

#include <alloca.h>

#include <cstdlib>

#include "harness.hpp"

constexpr long mebibyte = 1024 * 1024;

template <long frame_size>
[[gnu::noinline]] void recurse(long remaining) {
  char frame[frame_size];
  escape(frame);
  if (remaining != 0) recurse<frame_size>(remaining - 1);
  escape(frame);
}

namespace {

constexpr long endlessly = -1;

void small_frames() { recurse<200>(endlessly); }
void large_frames() { recurse<mebibyte>(endlessly); }
void near_the_limit() { recurse<mebibyte>(400); }

// The foreign frames fill the OS thread's stack long before the goroutine's is full.
void recurse_through_callbacks() {
  int numbers[2] = {};
  std::qsort(numbers, 2, sizeof(int), [](const void*, const void*) {
    recurse_through_callbacks();
    return 0;
  });
}

void huge_alloca() {
  long size = 2048 * mebibyte;
  escape(&size);
  escape(memset(alloca(size), 1, 4096));
}

}  // namespace

int main(int, char** arguments) {
  return run_scenario(arguments, {{"small-frames", in_goroutine<small_frames>},
                                  {"large-frames", in_goroutine<large_frames>},
                                  {"through-callbacks", in_goroutine<recurse_through_callbacks>},
                                  {"alloca", in_goroutine<huge_alloca>},
                                  {"near-the-limit", in_goroutine<near_the_limit>}});
}
