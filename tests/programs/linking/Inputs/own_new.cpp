#include <new>

#include "arena.hpp"

bool made_by_own_new(const void* object) { return arena::owns(object); }

void* operator new(std::size_t size) { return heap.allocate(size); }
void operator delete(void* object) noexcept { REQUIRE(object == nullptr || arena::owns(object)); }
void operator delete(void* object, std::size_t size) noexcept {
  REQUIRE(arena::owns(object) && arena::size_of(object) == size);
}
