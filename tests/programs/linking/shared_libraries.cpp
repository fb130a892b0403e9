// Managed shared libraries: preemption, thread_locals, exceptions, interposition and RTLD_NEXT.
//
// DEFINE: %{library} = -shared -fPIC %S/Inputs/library.cpp
// RUN: %once %foreign %{library} -o %t.plain.so
// RUN: %once %foreign -shared -fPIC %S/Inputs/last_greeting.cpp -o %t.last.so
// RUN: %drivers
// RUN: %once %foreign %s %t.thread.o %t.plain.so %t.last.so -o %t.plain
//
// DEFINE: %{flags} =
// DEFINE: %{check} = %managed %{flags} %{library} -o %t.so \
// DEFINE:   && %managed %{flags} %s %t.goroutines.o %t.so %t.last.so -o %t \
// DEFINE:   && %run --like %t.plain %t 8
// RUN: %{check}
// REDEFINE: %{flags} = -fuse-ld=gold -ffunction-sections -Wl,--gc-sections,-z,now
// RUN: %{check}
// REDEFINE: %{flags} = -fuse-ld=lld -ffunction-sections -Wl,--gc-sections,-z,defs -lweft-shared
// RUN: %{check}
//
// In a program that is not position-independent, a function's address is a PLT entry.
// RUN: %managed -fno-pic -no-pie %s %t.goroutines.o %t.so %t.last.so -o %t
// RUN: %run --like %t.plain %t 8

#include <dlfcn.h>

#include "Inputs/library.hpp"
#include "frames.hpp"
#include "workload.h"

const char* greeting() { return "program"; }

void workload(int seed, FILE* report) {
  if (seed == 0) expect_preemption(library_spin);
  auto* by_pointer = &library_huge_frame;
  escape(&by_pointer);
  REQUIRE(reinterpret_cast<void*>(by_pointer) == dlsym(RTLD_DEFAULT, "library_huge_frame"));
  at_depth(seed * 3, [&] { REQUIRE(library_huge_frame(2) + by_pointer(3) == 5); });

  library_variable = seed;
  block();
  spin_until_tick();
  try {
    library_throw(library_read_variable());
  } catch (int thrown) {
    fprintf(report, "caught %d\n", thrown);
  }

  auto* next = reinterpret_cast<decltype(&greeting)>(dlsym(RTLD_NEXT, "greeting"));
  fprintf(report, "%s, then %s, then %s\n", library_greeting(), next(), next_greeting());
}
