// What symbol_resolution.cpp shares with its foreign half.
#pragma once

#include "basics.h"

extern "C" const char* wrapped();
extern "C" const char* call_weak_in_foreign();

// Both halves have a copy of each of these.

[[gnu::noinline]] inline int inline_huge_frame(int value) {
  char frame[512 * 1024];
  escape(memset(frame, value, sizeof frame));
  return frame[value];
}

[[gnu::noinline]] inline int* inline_static() {
  static int instance;
  return &instance;
}

[[gnu::noinline]] inline void inline_spin(hog_control* control) {
  increment(&control->started);
  while (load(&control->released) == 0) {
  }
}

struct inline_addresses {
  int (*huge_frame)(int);
  int* local_static;
  void (*spin)(hog_control*);
};

inline_addresses addresses_in_foreign_code();
