#include "stack/blocks.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <new>
#include <span>

#include "os/hooks/fatal.hpp"
#include "os/hooks/sanitizers.hpp"
#include "os/intrusive_list.hpp"
#include "os/lock.hpp"
#include "stack/address_space.hpp"

namespace weft::detail {
namespace {

constexpr std::size_t slot_size = std::size_t{256} << 10U;
constexpr std::size_t arena_size = std::size_t{64} << 20U;

constexpr std::int64_t blocks_in_a_crowd = 4096;

/// A span stays resident for between one and two of these after it empties.
constexpr nanoseconds idle_period = second;

/// Blocks of one class: a slot's worth, or a single block if that is larger. A span keeps its class
/// for good, which costs only addresses.
struct span {
  span* next = nullptr;
  span* previous = nullptr;
  /// The span that was made before it in its class.
  span* older = nullptr;
  std::uintptr_t begin = 0;
  /// Freed blocks, linked through their last words: a stack is used from the top.
  void* freed = nullptr;
  /// Blocks from here on have not been handed out since the span was last empty.
  std::uint32_t carved = 0;
  std::uint32_t in_use = 0;
};

/// The head of a mapping that is aligned to its size, so that a block's address leads to its span.
struct arena {
  std::array<span, arena_size / slot_size> spans;
};

arena& arena_of(std::uintptr_t address) {
  return *reinterpret_cast<arena*>(address & ~(arena_size - 1));
}

span& span_of(std::uintptr_t address) {
  return arena_of(address).spans[address % arena_size / slot_size];
}

std::size_t span_size(size_class kind) {
  return std::max<std::size_t>(slot_size, block_sizes[kind]);
}

void*& link_of(void* block, size_class kind) {
  return *(reinterpret_cast<void**>(static_cast<char*>(block) + block_sizes[kind]) - 1);
}

/// Hands out addresses.
class arena_cursor {
 public:
  span& new_span(std::size_t size) {
    const scoped_lock guard(lock_);
    if (end_ - next_ < size) map_arena();
    span& fresh = span_of(next_);
    fresh.begin = next_;
    next_ += size;
    return fresh;
  }

 private:
  void map_arena() WEFT_REQUIRES(lock_) {
    auto* memory = static_cast<char*>(map_memory(arena_size, arena_size));
    if (memory == nullptr) fatal("out of memory for goroutines");
    if (sanitizers::any()) sanitizers::note_arena(memory, arena_size);
    // A huge page would make the untouched parts of stacks resident. And where a hypervisor takes
    // free pages back, touching a new one stalls the P for milliseconds.
    advise_memory(memory, arena_size, MADV_NOHUGEPAGE);
    next_ = reinterpret_cast<std::uintptr_t>(memory) + slot_size;
    end_ = reinterpret_cast<std::uintptr_t>(memory) + arena_size;
  }

  thread_lock lock_;
  std::uintptr_t next_ WEFT_GUARDED_BY(lock_) = 0;
  std::uintptr_t end_ WEFT_GUARDED_BY(lock_) = 0;
};

/// The spans of one class. A span with no free block is in no list.
struct alignas(block_alignment) class_pool {
  thread_lock lock;
  intrusive_list<span> partly_used WEFT_GUARDED_BY(lock);
  intrusive_list<span> newly_empty WEFT_GUARDED_BY(lock);
  intrusive_list<span> empty_for_a_while WEFT_GUARDED_BY(lock);
  /// Due to be given to the kernel, and given.
  intrusive_list<span> expired WEFT_GUARDED_BY(lock);
  intrusive_list<span> released WEFT_GUARDED_BY(lock);
  /// The blocks that are in use or in a cache. Written under the lock.
  counter lent;
  /// Every span, through `older`. Written under the lock.
  std::atomic<span*> newest{nullptr};
};

struct block_pool {
  std::array<class_pool, block_sizes.size()> classes;
  arena_cursor addresses;
  /// Blocks from before a fork belong to spans that this pool knows nothing of.
  bool accepts_blocks = true;
};

constinit block_pool pool;

bool is_full(const span& home, size_class kind) {
  return home.freed == nullptr && home.carved + block_sizes[kind] > span_size(kind);
}

span& span_with_room(class_pool& spans, size_class kind) WEFT_REQUIRES(spans.lock) {
  if (!spans.partly_used.empty()) return *spans.partly_used.front();
  span* found = spans.newly_empty.pop_front();
  if (found == nullptr) found = spans.empty_for_a_while.pop_front();
  if (found == nullptr) found = spans.expired.pop_front();
  const bool is_resident = found != nullptr;
  if (found == nullptr) found = spans.released.pop_front();
  if (found == nullptr) {
    found = &pool.addresses.new_span(span_size(kind));
    found->older = spans.newest.load(std::memory_order_relaxed);
    spans.newest.store(found, std::memory_order_release);
  }
  // Small blocks are used whole, and one call costs less than a fault for each page.
  if (!is_resident && block_sizes[kind] <= page_size && spans.lent.get() > blocks_in_a_crowd) {
    advise_memory(reinterpret_cast<void*>(found->begin), span_size(kind), MADV_POPULATE_WRITE);
  }
  spans.partly_used.push_front(*found);
  return *found;
}

void take_from_pool(size_class kind, std::span<void*> blocks) {
  class_pool& spans = pool.classes[kind];
  const scoped_lock guard(spans.lock);
  spans.lent.add(std::ssize(blocks));
  // A cache hands out its last block first, and rising addresses suit the prefetcher.
  for (std::size_t index = blocks.size(); index-- > 0;) {
    span& home = span_with_room(spans, kind);
    if (home.freed != nullptr) {
      blocks[index] = home.freed;
      home.freed = link_of(home.freed, kind);
    } else {
      blocks[index] = reinterpret_cast<void*>(home.begin + home.carved);
      home.carved += block_sizes[kind];
    }
    ++home.in_use;
    if (is_full(home, kind)) spans.partly_used.remove(home);
  }
}

void give_to_pool(size_class kind, std::span<void* const> blocks) {
  if (!pool.accepts_blocks) return;
  class_pool& spans = pool.classes[kind];
  const scoped_lock guard(spans.lock);
  spans.lent.add(-std::ssize(blocks));
  for (void* block : blocks) {
    span& home = span_of(reinterpret_cast<std::uintptr_t>(block));
    if (is_full(home, kind)) spans.partly_used.push_front(home);
    link_of(block, kind) = home.freed;
    home.freed = block;
    if (--home.in_use == 0) {
      home.freed = nullptr;
      home.carved = 0;
      spans.partly_used.remove(home);
      spans.newly_empty.push_front(home);
    }
  }
}

/// False if the class has no expired span.
bool release_one_span(size_class kind) {
  class_pool& spans = pool.classes[kind];
  spans.lock.lock();
  span* idle = spans.expired.pop_front();
  spans.lock.unlock();
  if (idle == nullptr) return false;

  advise_memory(reinterpret_cast<void*>(idle->begin), span_size(kind), MADV_DONTNEED);
  const scoped_lock guard(spans.lock);
  spans.released.push_front(*idle);
  return true;
}

}  // namespace

void block_cache::flush() {
  for (size_class kind = 0; kind < shelves.size(); ++kind) {
    shelf& blocks = shelves[kind];
    if (blocks.count != 0) give_to_pool(kind, {blocks.blocks.data(), blocks.count});
    blocks.count = 0;
  }
}

void* refill_and_allocate(void* /*unused*/, size_class kind) {
  block_cache* cache = this_thread().cache;
  if (cache == nullptr) {
    void* block = nullptr;
    take_from_pool(kind, {&block, 1});
    return block;
  }
  block_cache::shelf& shelf = cache->shelves[kind];
  shelf.count = block_cache::capacities[kind] / 2;
  take_from_pool(kind, {shelf.blocks.data(), shelf.count});
  return shelf.blocks[--shelf.count];
}

void* make_room_and_free(void* block, size_class kind) {
  block_cache* cache = this_thread().cache;
  if (cache == nullptr) {
    give_to_pool(kind, {&block, 1});
    return nullptr;
  }
  block_cache::shelf& shelf = cache->shelves[kind];
  const std::uint32_t kept = shelf.count / 2;
  give_to_pool(kind, {&shelf.blocks[kept], shelf.count - kept});
  shelf.blocks[kept] = block;
  shelf.count = kept + 1;
  return nullptr;
}

std::int64_t count_lent_blocks(size_class kind) { return pool.classes[kind].lent.get(); }

void* try_allocate(std::size_t size) {
  return size <= largest_block ? allocate_block(class_for(size)) : map_memory(size);
}

void* allocate(std::size_t size) {
  void* memory = try_allocate(size);
  if (memory == nullptr) fatal("out of memory: cannot map %zu bytes", size);
  return memory;
}

void deallocate(void* memory, std::size_t size) {
  if (size <= largest_block) {
    free_block(memory, class_for(size));
  } else {
    unmap_memory(memory, size);
  }
}

void* try_allocate_for_program(std::size_t size) {
  return sanitizers::any() ? sanitizers::allocate(size) : try_allocate(size);
}

void deallocate_for_program(void* memory, std::size_t size) {
  if (sanitizers::any()) {
    sanitizers::deallocate(memory);
  } else {
    deallocate(memory, size);
  }
}

void for_each_goroutine_span(void (*visit)(void* data, std::span<const std::byte>), void* data) {
  for (span* each = pool.classes[goroutine_class].newest; each != nullptr; each = each->older) {
    const std::uint32_t carved = std::atomic_ref(each->carved).load(std::memory_order_relaxed);
    visit(data, {reinterpret_cast<const std::byte*>(each->begin), carved});
  }
}

nanoseconds release_idle_memory(nanoseconds now) {
  static constinit nanoseconds next_period = 0;
  static constinit bool has_expired = false;
  static constinit bool has_empty = false;

  if (!has_expired && now >= next_period) {
    next_period = now + idle_period;
    has_empty = false;
    for (class_pool& spans : pool.classes) {
      const scoped_lock guard(spans.lock);
      spans.expired = spans.empty_for_a_while;
      spans.empty_for_a_while = spans.newly_empty;
      spans.newly_empty = {};
      has_expired |= !spans.expired.empty();
      has_empty |= !spans.empty_for_a_while.empty();
    }
  }
  if (has_expired) {
    // A few at a time, since the monitor has goroutines to watch.
    int budget = 16;
    for (size_class kind = 0; kind < block_sizes.size(); ++kind) {
      while (budget > 0 && release_one_span(kind)) --budget;
    }
    has_expired = budget == 0;
  }
  if (has_expired) return now;
  return has_empty ? next_period : forever;
}

void abandon_pool() {
  new (&pool) block_pool();
  pool.accepts_blocks = false;
}

span_list_layout layout_of_goroutine_spans() {
  return {&pool.classes[goroutine_class].newest, offsetof(span, older), offsetof(span, begin),
          offsetof(span, carved)};
}

}  // namespace weft::detail
