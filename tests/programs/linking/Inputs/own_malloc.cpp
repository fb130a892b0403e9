// Replaces malloc for the whole process: for libc, the dynamic linker and Weft's runtime too.

#include "arena.hpp"

bool made_by_own_malloc(const void* object) { return arena::owns(object); }

extern "C" {

void* malloc(std::size_t size) noexcept { return heap.allocate(size); }
void* calloc(std::size_t count, std::size_t size) noexcept { return heap.allocate(count * size); }
void free(void* object) noexcept { REQUIRE(object == nullptr || arena::owns(object)); }

void* realloc(void* object, std::size_t size) noexcept {
  void* moved = heap.allocate(size);
  if (object == nullptr) return moved;
  return memcpy(moved, object, size < arena::size_of(object) ? size : arena::size_of(object));
}

void* aligned_alloc(std::size_t alignment, std::size_t size) noexcept {
  return heap.allocate(size, alignment);
}

int posix_memalign(void** object, std::size_t alignment, std::size_t size) noexcept {
  *object = heap.allocate(size, alignment);
  return 0;
}

}  // extern "C"
