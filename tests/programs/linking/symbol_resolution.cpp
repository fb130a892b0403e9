// A call reaches the same function as it does without the plugin.
//
// RUN: %once %foreign -fPIC -c %S/Inputs/rival_definitions.cpp -o %t.rivals.o
// RUN: %compare(4, %t.rivals.o -Wl,--wrap=wrapped,--wrap=getppid)
//
// With the foreign object first, the linker picks its copies of inline functions.
// DEFINE: %{rivals-first} = %t.rivals.o %t.o -Wl,--wrap=wrapped,--wrap=getppid
// RUN: %managed -c %s -o %t.o
// RUN: %managed -fuse-ld=bfd %{rivals-first} %t.goroutines.o -o %t && %run --like %t.plain %t 4
// RUN: %managed -fuse-ld=gold %{rivals-first} %t.goroutines.o -o %t && %run --like %t.plain %t 4
// RUN: %managed -fuse-ld=lld %{rivals-first} %t.goroutines.o -o %t && %run --like %t.plain %t 4

#include "Inputs/rival_definitions.hpp"
#include "frames.hpp"
#include "workload.h"

extern "C" {

[[gnu::weak]] const char* weak_in_managed() { return "managed default"; }
const char* weak_in_foreign() { return "managed override"; }
[[gnu::weak]] const char* weak_alone() { return "only default"; }
[[gnu::weak]] const char* never_defined();

const char* __real_wrapped();
const char* __wrap_wrapped() { return strcmp(__real_wrapped(), "real") == 0 ? "wrapper" : "lost"; }

const char* alias_target() { return "alias target"; }
[[gnu::alias("alias_target")]] const char* alias();

// A resolver runs during relocation, before any constructor.
auto* resolve_indirect() { return &alias_target; }
[[gnu::ifunc("resolve_indirect")]] const char* indirect();

}  // extern "C"

[[gnu::target_clones("avx2", "default")]] const char* cloned() { return "clone"; }

void workload(int seed, FILE* report) {
  if (seed == 0) expect_preemption(inline_spin);
  at_every_depth([] {
    REQUIRE(strcmp(weak_in_managed(), "foreign override") == 0);
    REQUIRE(inline_huge_frame(5) == 5 && getppid() == -5);
  });
  fprintf(report, "%s, %s, %s, %s, %d\n", weak_in_managed(), weak_in_foreign(),
          call_weak_in_foreign(), weak_alone(), never_defined == nullptr);
  fprintf(report, "%s, %s, %s, %s\n", wrapped(), alias(), indirect(), cloned());
  const inline_addresses theirs = addresses_in_foreign_code();
  REQUIRE(theirs.huge_frame == &inline_huge_frame && theirs.local_static == inline_static());
  REQUIRE(theirs.huge_frame(seed) == seed);
}
