#include "library.hpp"

#include <dlfcn.h>

#include "frames.hpp"

thread_local int library_variable = 11;

namespace {

// In a library that a goroutine opens, these are callbacks from the dynamic linker.
const struct lifetime {
  lifetime() { work(); }
  ~lifetime() { work(); }
  static void work() {
    at_depth(300, [] { REQUIRE(use_huge_frame(1) == 1); });
  }
} instance;

}  // namespace

void library_spin(hog_control* control) { spin(control); }
int library_huge_frame(int value) { return use_huge_frame(value); }
int library_read_variable() { return library_variable; }

void library_throw(int value) {
  at_depth(100, [value] { throw value; });
}

// Clang would otherwise use its knowledge of the body, and make no call to interpose on.
[[gnu::noinline]] const char* greeting() {
  const char* text = "library";
  escape(&text);
  return text;
}

const char* library_greeting() { return greeting(); }

const char* next_greeting() {
  auto* next = reinterpret_cast<decltype(&greeting)>(dlsym(RTLD_NEXT, "greeting"));
  return next == nullptr ? "nobody" : next();
}

bool can_open(const char* name) {
  void* handle = dlopen(name, RTLD_NOW);
  return handle != nullptr && dlclose(handle) == 0;
}
