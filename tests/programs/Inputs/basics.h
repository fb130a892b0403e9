// What every test program needs, managed or foreign, C or C++. It does not use Weft.
#pragma once

#include <stdio.h>
#include <string.h>
#include <unistd.h>

#ifdef __cplusplus
#define C_LINKAGE extern "C"
#else
#define C_LINKAGE
#endif

// Ends the process at once, so that a failure shows in exit paths and signal handlers too.
#define REQUIRE(...)                                                                       \
  ((__VA_ARGS__)                                                                           \
       ? (void)0                                                                           \
       : (dprintf(STDERR_FILENO, "%s:%d: failed: %s\n", __FILE__, __LINE__, #__VA_ARGS__), \
          _exit(99)))

// An atomic count that, unlike std::atomic, makes no call even at -O0.
struct counter {
  int value;
};

__attribute__((always_inline)) static inline int load(const struct counter* count) {
  return __atomic_load_n(&count->value, __ATOMIC_SEQ_CST);
}

__attribute__((always_inline)) static inline int increment(struct counter* count) {
  return __atomic_add_fetch(&count->value, 1, __ATOMIC_SEQ_CST);
}

struct hog_control {
  struct counter started;
  struct counter released;
};

// A call-free loop. Each file has a copy of its own, built with that file's flags.
static inline void spin(struct hog_control* control) {
  increment(&control->started);
  while (load(&control->released) == 0) {
  }
}

// Makes the compiler put an object in memory, and forget what it holds.
__attribute__((always_inline)) static inline void escape(const void* object) {
  __asm__ volatile("" : : "r"(object) : "memory");
}

// Writes all of a 512 KiB frame. Run unchecked on a small segment, it wipes the neighbours.
__attribute__((noinline, unused)) static int use_huge_frame(int value) {
  unsigned char frame[512 * 1024];
  memset(frame, value, sizeof frame);
  escape(frame);
  return frame[0] + frame[sizeof frame - 1] - (value & 0xff);
}
