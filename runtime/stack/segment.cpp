#include "stack/segment.hpp"

#include <algorithm>
#include <new>
#include <utility>

#include "os/hooks/fatal.hpp"
#include "os/hooks/sanitizers.hpp"
#include "os/settings.hpp"
#include "stack/address_space.hpp"
#include "stack/blocks.hpp"
#include "stack/regions.hpp"

namespace weft::detail {
namespace {

constexpr size_class first_class = class_for(1088);
constexpr size_class roomy_class = class_for(std::size_t{256} << 10U);
/// The smallest that leaves room for a small frame and a new goroutine's context.
constexpr std::size_t smallest_size = block_sizes[class_for(segment_overhead + 128)];

/// Stress mode writes this at the bottom of each segment, to show an overrun of the reserve.
constexpr std::uint64_t canary = 0x7765'6674'5f65'6e64;

constinit std::atomic<std::int64_t> bytes_without_processor{0};
constinit std::atomic<std::int64_t> growths_without_processor{0};

std::uint64_t& canary_of(const segment& stack) {
  return *reinterpret_cast<std::uint64_t*>(stack.bottom());
}

segment& lay_out(void* memory, std::size_t size) {
  const auto bottom = reinterpret_cast<std::uintptr_t>(memory);
  auto& stack = *new (reinterpret_cast<segment*>(bottom + size) - 1) segment();
  stack.limit = bottom + WEFT_ABI_RESERVE;
  stack.total_room = stack.room();
  if (settings.stress) canary_of(stack) = canary;
  return stack;
}

/// Makes a stale pointer into the segment show.
[[gnu::noinline]] void check_and_scribble(segment& stack) {
  check(canary_of(stack) == canary, "a frame overran a segment's reserve");
  const std::uintptr_t top = stack.top();
  for (std::uintptr_t word = std::max(stack.bottom(), top - page_size); word < top; word += 8) {
    *reinterpret_cast<volatile std::uint64_t*>(word) = 0xdead'dead'dead'dead;
  }
}

std::int64_t size_of_chain(const segment* first) {
  std::size_t bytes = 0;
  for (; first != nullptr; first = first->next) bytes += first->size();
  return static_cast<std::int64_t>(bytes);
}

[[noreturn]] void overflow(const segment& current, std::size_t room, std::size_t limit) {
  fatal("stack overflow: a goroutine with %zu bytes of stack needs %zu more, and the limit is %zu",
        static_cast<std::size_t>(current.total_room), room, limit);
}

segment& allocate_spare(const segment& current, std::size_t room, std::size_t usual_size) {
  if (room > largest_stack || current.total_room + room > largest_stack) {
    overflow(current, room, largest_stack);
  }
  const std::size_t wanted = settings.stress ? smallest_size : std::min(usual_size, largest_block);
  segment& spare = create_segment(std::max(wanted, room + segment_overhead));
  // Under stress most of a segment is overhead, and endless recursion must still end soon.
  spare.total_room = current.total_room + (settings.stress ? spare.size() / 2 : spare.room());
  return spare;
}

segment& carve_spare(const segment& current, std::size_t room) {
  segment* spare = sanitizers::carve_spare(current, room);
  if (spare == nullptr) overflow(current, room, sanitizers::region_size);
  return *spare;
}

}  // namespace

segment& create_segment(std::size_t size) {
  size = size <= largest_block ? block_sizes[class_for(size)] : round_up(size, page_size);
  return lay_out(allocate(size), size);
}

void destroy_segments(segment* first) {
  while (first != nullptr) {
    segment& stack = *std::exchange(first, first->next);
    if (stack.is_carved) continue;
    if (settings.stress) check_and_scribble(stack);
    deallocate(reinterpret_cast<void*>(stack.bottom()), stack.size());
  }
}

void count_stack(std::int64_t bytes, std::int64_t growths) {
  if (block_cache* cache = this_thread().cache) {
    cache->stack_bytes.add(bytes);
    cache->stack_growths.add(growths);
  } else {
    bytes_without_processor += bytes;
    growths_without_processor += growths;
  }
}

stack_counts stack_counts_without_processor() {
  return {bytes_without_processor, growths_without_processor};
}

segment& create_stack(bool roomy) {
  if (sanitizers::any()) {
    segment& first = sanitizers::create_stack();
    count_stack(static_cast<std::int64_t>(first.size()), 0);
    return first;
  }
  const size_class usual = roomy ? roomy_class : first_class;
  const size_class kind = settings.stress ? class_for(smallest_size) : usual;
  count_stack(block_sizes[kind], 0);
  return lay_out(allocate_block(kind), block_sizes[kind]);
}

void destroy_stack(segment& any) {
  segment* first = &any;
  while (first->previous != nullptr) first = first->previous;
  count_stack(-size_of_chain(first), 0);
  if (first->is_carved) {
    sanitizers::destroy_stack(*first);
  } else {
    destroy_segments(first);
  }
}

void release_spares(segment& current) {
  segment* spares = std::exchange(current.next, nullptr);
  count_stack(-size_of_chain(spares), 0);
  destroy_segments(spares);
}

segment& provide_spare(segment& current, std::size_t room, std::size_t usual_size) {
  if (current.next != nullptr) {
    if (current.next->room() >= room) return *current.next;
    release_spares(current);
  }
  segment& spare =
      current.is_carved ? carve_spare(current, room) : allocate_spare(current, room, usual_size);
  spare.previous = &current;
  current.next = &spare;
  count_stack(static_cast<std::int64_t>(spare.size()), 1);
  return spare;
}

}  // namespace weft::detail
