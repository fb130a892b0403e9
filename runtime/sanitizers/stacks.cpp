// Regions come from libc's mmap, where the sanitizers see them and forget what was there before.
//
// LeakSanitizer knows only threads' stacks, so each region is a root. It reads all of a root, which
// is slow and finds stale pointers, so the check at exit is given only the frames that are alive.

#include <sys/mman.h>

#include "os/hooks/fatal.hpp"
#include "os/hooks/sanitizers.hpp"
#include "sanitizers/interface.hpp"
#include "sched/goroutine.hpp"
#include "sched/processor.hpp"
#include "stack/address_space.hpp"
#include "stack/regions.hpp"
#include "world/goroutine_blocks.hpp"

namespace weft::detail::sanitizers {
namespace {

constexpr std::size_t first_segment_size = std::size_t{1} << 20U;

constinit std::atomic<bool> regions_are_roots{true};

void forget_root(const segment& any) {
  __lsan_unregister_root_region(reinterpret_cast<void*>(region_of(any)), region_size);
}

void narrow_root(const goroutine& owner) {
  const auto context = reinterpret_cast<std::uintptr_t>(owner.context.load());
  if (!is_alive(owner) || context == 0) return;
  forget_root(*owner.travelling.stack);
  for (const segment* each = owner.travelling.stack; each != nullptr; each = each->previous) {
    const std::uintptr_t begin = each->contains(context) ? context : each->bottom();
    __lsan_register_root_region(reinterpret_cast<void*>(begin), each->top() - begin);
  }
}

}  // namespace

segment& create_stack() {
  ignore_accesses(true);
  void* region = mmap(nullptr, region_size, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  ignore_accesses(false);
  if (region == MAP_FAILED || !is_above_system_stacks(reinterpret_cast<std::uintptr_t>(region))) {
    fatal("too many goroutines: under a sanitizer each needs %zu MiB of address space",
          region_size >> 20U);
  }
  advise_memory(region, region_size, MADV_NOHUGEPAGE);
  if (checks_leaks()) __lsan_register_root_region(region, region_size);
  return carve(reinterpret_cast<std::uintptr_t>(region), 0, first_segment_size);
}

void destroy_stack(segment& first) {
  if (checks_leaks() && regions_are_roots) forget_root(first);
  munmap(reinterpret_cast<void*>(region_of(first)), region_size);
}

void prepare_for_leak_check() {
  // Should goroutines still be running, their stacks will not keep still.
  if (!checks_leaks() || !std::ranges::all_of(all_processors(), [](const processor* each) {
        return each->idle.load();
      })) {
    return;
  }
  regions_are_roots = false;
  for_each_block(narrow_root);
}

}  // namespace weft::detail::sanitizers
