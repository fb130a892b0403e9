// The runtime's allocator, for segments, goroutines and channels.
//
// The runtime cannot use malloc: it allocates in the middle of a function's prologue, where the
// vector registers are live, and the program may have replaced malloc with managed code.
//
// A block comes from its P's cache, with no lock. Caches trade batches with the pool, which carves
// them from spans of large mappings. A span that has been empty for a while goes back to the
// kernel.
#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <span>

#include "os/system_call.hpp"
#include "stack/thread_state.hpp"

namespace weft::detail {

/// Every size is a whole number of cache lines, so every block is aligned to one.
inline constexpr std::size_t block_alignment = 64;
inline constexpr auto block_sizes = std::to_array<std::uint32_t>(
    {64,   128,  192,   256,   384,   512,    768,    1088,   1536,    2048, 3072,
     4096, 8192, 16384, 32768, 65536, 131072, 262144, 524288, 1048576, 192});
inline constexpr std::size_t largest_block = std::ranges::max(block_sizes);

/// An index into `block_sizes`.
using size_class = unsigned;

/// The last class is for goroutines alone, so that its spans list them at no cost to spawning.
inline constexpr size_class goroutine_class = block_sizes.size() - 1;

/// The smallest class that holds `size`, which is at most `largest_block`.
constexpr size_class class_for(std::size_t size) {
  // Begins the search a step or two short.
  size_class found = size <= 256 ? 0 : 4;
  if (size > 2048) found = static_cast<size_class>(std::bit_width(size - 1)) - 2;
  while (block_sizes[found] < size) ++found;
  return found;
}

/// A count that one thread writes and any may read.
class counter {
 public:
  void add(std::int64_t change) { value_.store(get() + change, std::memory_order_relaxed); }
  [[nodiscard]] std::int64_t get() const { return value_.load(std::memory_order_relaxed); }

 private:
  std::atomic<std::int64_t> value_{0};
};

/// One P's free blocks. Only the P's owner uses it.
struct block_cache {
  static constexpr std::uint32_t most_blocks = 64;

  struct shelf {
    std::uint32_t count = 0;
    std::array<void*, most_blocks> blocks{};
  };
  std::array<shelf, block_sizes.size()> shelves{};

  counter stack_bytes;
  counter stack_growths;

  /// How many blocks of each class it keeps.
  static constexpr auto capacities = [] {
    auto counts = block_sizes;
    for (std::uint32_t& count : counts) count = std::clamp((256U << 10U) / count, 2U, most_blocks);
    return counts;
  }();

  /// Gives every block back to the pool. Not for a goroutine to call.
  void flush();
};

// Growing a stack allocates, so the allocator must not grow one half-way through its work. The fast
// paths make no call, and these slow ones run on the system stack.
void* refill_and_allocate(void* /*unused*/, size_class kind);
void* make_room_and_free(void* block, size_class kind);

/// Ends the process if memory has run out.
[[gnu::always_inline]] inline void* allocate_block(size_class kind) {
  block_cache* cache = this_thread().cache;
  if (cache == nullptr || cache->shelves[kind].count == 0) [[unlikely]] {
    return weft_call_on_system_stack(nullptr, kind, refill_and_allocate);
  }
  block_cache::shelf& shelf = cache->shelves[kind];
  return shelf.blocks[--shelf.count];
}

[[gnu::always_inline]] inline void free_block(void* block, size_class kind) {
  block_cache* cache = this_thread().cache;
  if (cache == nullptr || cache->shelves[kind].count == block_cache::capacities[kind])
      [[unlikely]] {
    weft_call_on_system_stack(block, kind, make_room_and_free);
    return;
  }
  block_cache::shelf& shelf = cache->shelves[kind];
  shelf.blocks[shelf.count++] = block;
}

/// How many blocks of a class are in use or in a P's cache.
std::int64_t count_lent_blocks(size_class kind);

/// For any size. Null if a size beyond `largest_block` cannot be had.
void* try_allocate(std::size_t size);
void* allocate(std::size_t size);
void deallocate(void* memory, std::size_t size);

/// The same, for memory that the program's own code reads and writes.
void* try_allocate_for_program(std::size_t size);
void deallocate_for_program(void* memory, std::size_t size);

/// Calls `visit` with runs of `goroutine_class` blocks, among which are all that are in use. The
/// others hold what they last held, apart from their last words, or zeros.
void for_each_goroutine_span(void (*visit)(void* data, std::span<const std::byte>), void* data);

/// Gives the kernel some of the memory that has been idle for a while, and says when to call
/// again. Only the monitor calls it.
nanoseconds release_idle_memory(nanoseconds now);

/// Starts an empty pool in the child of a fork, where the old one may be in any state.
void abandon_pool();

/// The list of goroutine spans, for a debugger: the address of its head, and offsets in a span.
struct span_list_layout {
  const void* newest;
  std::size_t older, begin, carved;
};
span_list_layout layout_of_goroutine_spans();

}  // namespace weft::detail
