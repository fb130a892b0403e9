// The program's allocator is the one that is called, and preemption does not break it.
//
// DEFINE: %{new} = %S/Inputs/own_new.cpp
// DEFINE: %{malloc} = %S/Inputs/own_malloc.cpp
// RUN: %drivers
// RUN: %managed -c %s -o %t.o
// DEFINE: %{link} = %managed %t.o %t.goroutines.o -o %t
//
// RUN: %{link} && %run %t 16 | FileCheck %s --check-prefix=DEFAULT
// RUN: %run env LD_PRELOAD=libjemalloc.so.2 %t 16 | FileCheck %s --check-prefix=JEMALLOC
//
// RUN: %{link} %{new} && %run %t 16 | FileCheck %s --check-prefix=NEW
// RUN: %{link} %{malloc} && %run %t 16 | FileCheck %s --check-prefix=MALLOC
//
// RUN: %once %foreign -c %{new} -o %t.new.o
// RUN: %{link} %t.new.o && %run %t 16 | FileCheck %s --check-prefix=NEW
// RUN: %once %foreign -shared -fPIC %{malloc} -o %t.malloc.so
// RUN: %{link} %t.malloc.so && %run %t 16 | FileCheck %s --check-prefix=MALLOC
//
// DEFAULT-COUNT-16: new 0, malloc 0, jemalloc 0
// JEMALLOC-COUNT-16: new 0, malloc 0, jemalloc 1
// NEW-COUNT-16: new 1, malloc 0, jemalloc 0
// MALLOC-COUNT-16: new 0, malloc 1, jemalloc 0

#include <dlfcn.h>

#include <cstdlib>
#include <map>
#include <string>

#include "frames.hpp"
#include "workload.h"

[[gnu::weak]] bool made_by_own_new(const void* object);
[[gnu::weak]] bool made_by_own_malloc(const void* object);

namespace {

// Only jemalloc has this function, and only its own objects have a size in it.
bool made_by_jemalloc(const void* object) {
  auto* size_of =
      reinterpret_cast<std::size_t (*)(const void*, int)>(dlsym(RTLD_DEFAULT, "sallocx"));
  return size_of != nullptr && size_of(object, 0) == 112;
}

void churn(int seed) {
  std::map<int, std::string> strings;
  for (int index = 0; index < 1000; ++index) {
    strings[index % 64].assign(20 + index % 300, static_cast<char>(seed));
    if (index % 5 == 0) strings.erase(index * 7 % 64);
    if (index % 250 == 0) block();
  }
  for (const auto& [key, text] : strings) {
    REQUIRE(text.find_first_not_of(static_cast<char>(seed)) == std::string::npos);
  }
}

}  // namespace

void workload(int seed, FILE* report) {
  if (seed == 0) expect_preemption(spin);
  at_every_depth([] {
    void* block = std::calloc(3, 40);
    escape(block);
    std::free(std::realloc(block, 500));
  });
  churn(seed);
  const auto* object = new char[100]{};
  fprintf(report, "new %d, malloc %d, jemalloc %d\n",
          made_by_own_new != nullptr && made_by_own_new(object),
          made_by_own_malloc != nullptr && made_by_own_malloc(object), made_by_jemalloc(object));
  delete[] object;
}
