// A goroutine's stack is a chain of segments that never move.
//
//   | reserve | frames, growing down <- | segment |
//             ^ limit                   ^ top
//
// The guard word holds the current segment's limit. The segments after the current one are spares,
// which the goroutine keeps while it runs so that crossing an edge again is cheap.
#pragma once

#include <cstddef>
#include <cstdint>

#include "stack/thread_state.hpp"

namespace weft::detail {

struct alignas(16) segment {
  segment* previous = nullptr;
  segment* next = nullptr;
  std::uintptr_t limit = 0;

  /// Non-zero while a callback from foreign code begins on this segment. These three are then what
  /// the thread state held before it.
  std::uintptr_t outer_system_top = 0;
  std::uint32_t outer_holds = 0;
  bool outer_was_foreign = false;

  /// It is part of a region; see stack/regions.hpp.
  bool is_carved = false;

  /// The room in this segment and all before it.
  std::uint64_t total_room = 0;

  [[nodiscard]] std::uintptr_t top() const { return reinterpret_cast<std::uintptr_t>(this); }
  [[nodiscard]] std::uintptr_t bottom() const { return limit - WEFT_ABI_RESERVE; }
  [[nodiscard]] std::size_t room() const { return top() - limit; }
  [[nodiscard]] std::size_t size() const { return top() + sizeof(segment) - bottom(); }
  [[nodiscard]] bool contains(std::uintptr_t address) const {
    return address >= bottom() && address <= top();
  }
};

/// What a segment's size includes besides its room.
inline constexpr std::size_t segment_overhead = WEFT_ABI_RESERVE + sizeof(segment);

inline constexpr std::size_t largest_stack = std::size_t{1} << 30U;

/// Makes an unlinked segment of at least `size` bytes in all.
segment& create_segment(std::size_t size);

/// Frees `first` and its spares.
void destroy_segments(segment* first);

/// Adds to the stack counters of the thread's P, or to those kept for threads without one.
void count_stack(std::int64_t bytes, std::int64_t growths);
struct stack_counts {
  std::int64_t bytes;
  std::int64_t growths;
};
stack_counts stack_counts_without_processor();

/// Makes the first segment of a stack.
segment& create_stack(bool roomy);
/// Frees a whole stack, given any of its segments.
void destroy_stack(segment& any);

/// Frees the spares of a segment that the caller is not running on.
void release_spares(segment& current);

/// The same for the current one. An ordinary call might itself be made on a spare.
[[gnu::always_inline]] inline void release_own_spares(const thread_state& thread) {
  if (thread.travelling.stack->next == nullptr) return;
  weft_call_on_system_stack(thread.travelling.stack, 0, [](void* current, unsigned) -> void* {
    release_spares(*static_cast<segment*>(current));
    return nullptr;
  });
}

/// Gives a segment a spare with at least `room`, and returns that. Ends the process if the stack
/// would outgrow its limit.
segment& provide_spare(segment& current, std::size_t room, std::size_t usual_size);

/// Makes the segment current on this thread. A poison must survive it; see thread_mode::stray.
inline void use_segment(thread_state& thread, segment& stack) {
  thread.travelling.stack = &stack;
  set_guard(stack.limit);
  if (thread.attention.load(std::memory_order_relaxed)) set_guard(poisoned_guard);
}

}  // namespace weft::detail
