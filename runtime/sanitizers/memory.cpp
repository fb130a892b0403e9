#include <cstring>

#include "os/hooks/sanitizers.hpp"
#include "sanitizers/interface.hpp"
#include "stack/blocks.hpp"

namespace weft::detail::sanitizers {

void add_release(const volatile void* key) { __tsan_release(key); }

void add_acquire(const volatile void* key) { __tsan_acquire(key); }

void ignore_accesses(bool ignored) {
  if (!checks_threads()) return;
  // These cover reads too.
  if (ignored) {
    AnnotateIgnoreWritesBegin(__FILE__, __LINE__);
  } else {
    AnnotateIgnoreWritesEnd(__FILE__, __LINE__);
  }
}

void* allocate(std::size_t size) {
  ignore_accesses(true);
  void* memory = __interceptor_memalign(block_alignment, size);
  // As from the kernel.
  if (memory != nullptr && size > largest_block) std::memset(memory, 0, size);
  ignore_accesses(false);
  return memory;
}

void deallocate(void* memory) {
  ignore_accesses(true);
  __interceptor_free(memory);
  ignore_accesses(false);
}

void note_arena(void* memory, std::size_t size) {
  if (checks_leaks()) __lsan_register_root_region(memory, size);
  // ThreadSanitizer sees the runtime's calls to libc, but not the locks around them.
  if (checks_threads()) AnnotateBenignRaceSized(__FILE__, __LINE__, memory, size, "Weft's own");
}

}  // namespace weft::detail::sanitizers
