#include "stack/address_space.hpp"

#include <pthread.h>
#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <atomic>

#include "os/hooks/sanitizers.hpp"
#include "os/system_call.hpp"

namespace weft::detail {
namespace {

/// Zero if the kernel refuses.
std::uintptr_t map_at(std::uintptr_t address, std::size_t size, int protection, int flags) {
  const long result = system_call(SYS_mmap, address, size, protection,
                                  flags | MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  return result < 0 ? 0 : result;
}

/// The kernel hands out addresses from one region, and moves away from it only
/// as that fills up. Terabytes below, nothing else will come.
std::uintptr_t boundary() {
  static constinit std::atomic<std::uintptr_t> chosen{0};
  std::uintptr_t known = chosen.load(std::memory_order_relaxed);
  if (known != 0) return known;
  const std::uintptr_t probe = map_at(0, page_size, PROT_NONE, 0);
  unmap_memory(reinterpret_cast<void*>(probe), page_size);
  const std::uintptr_t candidate = sanitizers::checks_threads()
                                       ? boundary_under_thread_sanitizer
                                       : round_up(probe - probe / 8, page_size);
  return chosen.compare_exchange_strong(known, candidate) ? candidate : known;
}

/// What a new thread would get, and never less than the usual 8 MiB.
std::size_t default_stack_size() {
  pthread_attr_t defaults;
  std::size_t size = 0;
  pthread_attr_init(&defaults);
  pthread_attr_getstacksize(&defaults, &size);
  pthread_attr_destroy(&defaults);
  return round_up(std::max(size, std::size_t{8} << 20U), page_size);
}

}  // namespace

void* map_memory(std::size_t size, std::size_t alignment) {
  size = round_up(size, page_size);
  const std::size_t padded = size + alignment - page_size;
  const std::uintptr_t begin = map_at(0, padded, PROT_READ | PROT_WRITE, 0);
  if (begin == 0) return nullptr;
  if (begin < boundary()) {
    unmap_memory(reinterpret_cast<void*>(begin), padded);
    return nullptr;
  }
  const std::uintptr_t aligned = round_up(begin, alignment);
  unmap_memory(reinterpret_cast<void*>(begin), aligned - begin);
  unmap_memory(reinterpret_cast<void*>(aligned + size), begin + padded - (aligned + size));
  return reinterpret_cast<void*>(aligned);
}

bool is_above_system_stacks(std::uintptr_t address) { return address >= boundary(); }

void unmap_memory(void* memory, std::size_t size) {
  if (size != 0) system_call(SYS_munmap, memory, size);
}

void advise_memory(void* memory, std::size_t size, int advice) {
  system_call(SYS_madvise, memory, size, advice);
}

bool thread_stacks::map() {
  static constinit std::uintptr_t lowest = 0;
  if (lowest == 0) lowest = boundary();
  // Step over whatever the program may have put in the way.
  for (int attempt = 0; base_ == 0; ++attempt) {
    size_ = default_stack_size();
    if (attempt == 1000 || lowest < 2 * extent()) return false;
    lowest -= extent();
    base_ = map_at(lowest, extent(), PROT_NONE, MAP_FIXED_NOREPLACE);
  }
  return std::ranges::all_of(std::array{signal_stack(), system_stack()}, [&](std::uintptr_t stack) {
    return map_at(stack, size_, PROT_READ | PROT_WRITE, MAP_FIXED | MAP_STACK) != 0;
  });
}

void thread_stacks::release() const {
  if (base_ != 0) map_at(base_, extent(), PROT_NONE, MAP_FIXED);
}

}  // namespace weft::detail
