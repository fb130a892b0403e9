// Loads module.cpp's library, which can know the calling goroutine only if they share a runtime.
#include <dlfcn.h>

#include <cstdint>
#include <cstdio>
#include <weft/weft.hpp>

int main(int, char** argv) {
  return weft::run([&] {
    void* module = dlopen(argv[1], RTLD_NOW);
    if (module == nullptr) {
      std::puts(dlerror());
      return 1;
    }
    auto* seen = reinterpret_cast<std::uint64_t (*)()>(dlsym(module, "goroutine_seen_by_module"));
    return seen() == weft::goroutine_id() ? 0 : 1;
  });
}
