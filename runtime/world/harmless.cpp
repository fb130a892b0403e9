// A stop's callback may call malloc, so no thread may be left waiting inside it. Looking at the
// interrupted instruction would not do, because calloc calls memset and realloc calls memcpy. So
// every foreign frame must be one that is known to be innocent: the C or C++ library's, and not the
// allocator's. If that cannot be told, the stop waits for the routine to return.

#include "world/harmless.hpp"

#include <dlfcn.h>
#include <gnu/libc-version.h>
#include <link.h>

#include <algorithm>

#include "world/stack_walk.hpp"

extern "C" {
void* __cxa_get_globals();
// glibc's own, even if the program has replaced malloc. Weak, so that a static link may omit them.
[[gnu::weak]] void __libc_malloc();
[[gnu::weak]] void __libc_calloc();
[[gnu::weak]] void __libc_realloc();
[[gnu::weak]] void __libc_free();
}

namespace weft::detail {
namespace {

const link_map* module_of(const void* address) {
  dl_find_object object;
  return _dl_find_object(const_cast<void*>(address), &object) == 0 ? object.dlfo_link_map : nullptr;
}

bool is_standard_library(std::uintptr_t function) {
  const link_map* module = module_of(reinterpret_cast<const void*>(function));
  // What has been linked into the executable, which has no name, could be anything.
  if (module == nullptr || module->l_name[0] == '\0') return false;
  return module == module_of(gnu_get_libc_version()) ||
         module == module_of(reinterpret_cast<const void*>(&__cxa_get_globals));
}

bool is_allocator(std::uintptr_t function) {
  // Some entry points jump to local functions, which come before them in the same small file.
  constexpr std::uintptr_t local_functions = std::uintptr_t{32} << 10U;
  const auto [lowest, highest] = std::minmax({
      reinterpret_cast<std::uintptr_t>(&__libc_malloc),
      reinterpret_cast<std::uintptr_t>(&__libc_calloc),
      reinterpret_cast<std::uintptr_t>(&__libc_realloc),
      reinterpret_cast<std::uintptr_t>(&__libc_free),
  });
  return function + local_functions >= lowest && function <= highest;
}

}  // namespace

bool holds_no_lock(const position& where) {
  for (stack_walk walk(where); walk.next();) {
    const code_place& place = walk.place();
    if (place.kind != code_kind::foreign) {
      const landmark caller = landmark_at(walk.frame().address);
      return place.kind == code_kind::managed || caller == landmark::light_gate ||
             caller == landmark::growth;
    }
    if (!is_standard_library(place.function) || is_allocator(place.function)) return false;
  }
  return false;
}

}  // namespace weft::detail
