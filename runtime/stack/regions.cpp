// The part of regions.hpp that runs while a stack grows, with the vector registers live.

#include "stack/regions.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <new>

#include "os/hooks/sanitizers.hpp"
#include "stack/address_space.hpp"

namespace weft::detail::sanitizers {
namespace {

/// With room for malloc to be called in place, so that the sanitizer can find its callers.
constexpr std::size_t smallest_spare = std::size_t{128} << 10U;

}  // namespace

// A carved segment's `total_room` is the distance from its bottom to the region's top.

segment& carve(std::uintptr_t bottom, std::size_t used, std::size_t size) {
  const std::uintptr_t end = bottom + region_size - used;
  auto& carved = *new (reinterpret_cast<segment*>(end) - 1) segment();
  carved.limit = end - size + WEFT_ABI_RESERVE;
  carved.is_carved = true;
  carved.total_room = used + size;
  return carved;
}

std::uintptr_t region_of(const segment& any) {
  // The checkpoint's segment is not carved.
  const segment* carved = &any;
  while (!carved->is_carved) carved = carved->previous;
  return carved->bottom() + carved->total_room - region_size;
}

segment* carve_spare(const segment& current, std::size_t room) {
  if (room > region_size) return nullptr;
  const std::size_t used = current.total_room + gap;
  const std::size_t size = std::max(smallest_spare, round_up(room + segment_overhead, page_size));
  return used + size + gap <= region_size ? &carve(region_of(current), used, size) : nullptr;
}

void forget_red_zones(const segment& any) {
  if (!checks_addresses()) return;
  std::size_t scale = 0;
  std::size_t offset = 0;
  __asan_get_shadow_mapping(&scale, &offset);
  // The pages at either end are shared with whatever lies beside the region.
  const std::uintptr_t begin = (region_of(any) >> scale) + offset;
  const std::uintptr_t end = begin + (region_size >> scale);
  const std::uintptr_t pages_begin = round_up(begin, page_size);
  const std::uintptr_t pages_end = end & ~(page_size - 1);
  advise_memory(reinterpret_cast<void*>(pages_begin), pages_end - pages_begin, MADV_DONTNEED);
  for (std::uintptr_t word = pages_end; word < end; word += sizeof word) {
    *reinterpret_cast<volatile std::uintptr_t*>(word) = 0;
  }
}

}  // namespace weft::detail::sanitizers
