// The slow paths of arch/*/growth.S, which calls them on the system stack.
//
// A stack check fails for one of three reasons: the segment is full, the guard is poisoned, or
// foreign code on the system stack has called a managed function. The last is a callback, and it is
// growth with some book-keeping: the thread becomes managed again, the body runs on the next
// segment, and further foreign calls go below the foreign frames. So managed frames are always on
// segments, and foreign ones on the system stack.
//
// A longjmp or an exception may skip any number of growth frames and gates. Nothing counts on their
// epilogues: given the address of a frame that is still live, return_to_frame works out the state.
// It is called after setjmp, by the frames' personality routine, and by a gate that finds a
// callback unfinished.
//
// The interrupted function's vector registers are not saved, so this file and what it calls are
// built to use none.

#include <unwind.h>

#include <algorithm>
#include <utility>

#include "os/hooks/fatal.hpp"
#include "os/hooks/sanitizers.hpp"
#include "os/settings.hpp"
#include "stack/blocks.hpp"
#include "stack/regions.hpp"
#include "stack/segment.hpp"

namespace weft::detail {
namespace {

constexpr std::size_t ample_segment_size = 2 * WEFT_ABI_HARMLESS_ROOM;

/// Callbacks nest, and each takes a segment, so these do not double.
constexpr std::size_t callback_segment_size = 8192;

/// What a callback must leave of the system stack, for the foreign calls that it makes.
constexpr std::size_t least_system_stack = std::size_t{256} << 10U;

/// Enough for what the growth frame keeps below its frame pointer.
constexpr std::uintptr_t growth_frame_below = 32;

std::uintptr_t address_of(const void* frame) { return reinterpret_cast<std::uintptr_t>(frame); }

/// Aligning the copied arguments may take as much again. The frame itself may reach into the
/// reserve, which covers the few bytes more.
std::size_t room_for(const growth_frame& frame) {
  return frame.frame_size + 2 * std::size_t{frame.argument_bytes};
}

/// Code runs fastest on an ample segment: it has no edges, and calls harmless routines in place.
/// But a goroutine that parks there keeps a page or more, so only a few are about at a time.
bool can_afford_ample_segment() {
  constexpr size_class kind = class_for(ample_segment_size);
  const thread_state& thread = this_thread();
  if (thread.cache != nullptr && thread.cache->shelves[kind].count != 0) return true;
  const auto cached = std::int64_t{block_cache::capacities[kind]} * settings.processors;
  return count_lent_blocks(kind) < cached + (thread.travelling.has_been_preempted ? 256 : 16);
}

segment& grow(segment& current, std::size_t room) {
  // The first size is a little over a power of two; the rest should be exact.
  const std::size_t doubled = 2 * current.size() - 128;
  const bool leaps = doubled < ample_segment_size && can_afford_ample_segment();
  return provide_spare(current, room, leaps ? ample_segment_size : doubled);
}

[[noreturn]] void refuse_unknown_stack() {
  fatal(
      "a goroutine is running on a stack that Weft did not make; a program's own fibers cannot "
      "be used inside goroutines");
}

/// Leaves the current segment for good, and ends the callback that began on it, if any.
void pop_segment(thread_state& thread) {
  segment& left = *thread.travelling.stack;
  if (left.previous == nullptr) refuse_unknown_stack();
  if (left.outer_system_top != 0) thread.system_top = std::exchange(left.outer_system_top, 0);
  use_segment(thread, *left.previous);
}

void set_mode(thread_state& thread, bool foreign) {
  thread.mode.store(foreign ? thread_mode::foreign : thread_mode::managed,
                    std::memory_order_relaxed);
  answer_monitor();
}

void note_skipped_frames(const segment& stack) {
  if (sanitizers::checks_addresses()) sanitizers::forget_red_zones(stack);
}

/// Ends the callbacks that were entered from below `frame`, a live frame on the system stack.
void abandon_callbacks(thread_state& thread, std::uintptr_t frame) {
  while (frame > thread.system_top && thread.system_top != thread.outermost_system_top) {
    const segment& left = *thread.travelling.stack;
    const bool began_here = left.outer_system_top != 0;
    if (began_here) note_skipped_frames(left);
    pop_segment(thread);
    if (began_here) {
      thread.travelling.holds = left.outer_holds;
      set_mode(thread, left.outer_was_foreign);
    }
  }
}

segment& begin_callback(thread_state& thread, const growth_frame& frame) {
  abandon_callbacks(thread, address_of(&frame));
  if (address_of(&frame) < thread.system_stack_begin + least_system_stack) {
    fatal("stack overflow: callbacks from foreign code have used up the OS thread's %zu bytes",
          thread.system_stack_end - thread.system_stack_begin);
  }
  const bool was_foreign = is_foreign(thread.mode.load(std::memory_order_relaxed));
  set_mode(thread, false);
  segment& stack = provide_spare(*thread.travelling.stack, room_for(frame), callback_segment_size);
  stack.outer_system_top = thread.system_top;
  stack.outer_holds = thread.travelling.holds;
  stack.outer_was_foreign = was_foreign;
  thread.system_top = system_top_below(address_of(&frame) - growth_frame_below);
  return stack;
}

segment* grow_unless_room(segment& current, const growth_frame& frame) {
  const std::uintptr_t entry = address_of(&frame.return_address);
  if (!current.contains(entry)) {
    // A sanitizer's hook has called managed code.
    if (current.is_carved && current.bottom() - entry < sanitizers::gap) return nullptr;
    refuse_unknown_stack();
  }
  const std::size_t excess =
      frame.frame_size - std::min<std::size_t>(frame.frame_size, WEFT_ABI_SMALL_FRAME);
  if (entry > current.limit + excess) return nullptr;
  return &grow(current, room_for(frame));
}

/// A signal handler and the scheduler run as plain-thread code, on stacks with room to spare.
bool runs_as_plain_thread(const thread_state& thread, std::uintptr_t frame) {
  return thread.running == nullptr || thread.is_on_signal_stack(frame);
}

}  // namespace

extern "C" {

/// The segment on which to run the body; null to run it where it is.
segment* weft_choose_segment(const growth_frame& frame) {
  thread_state& thread = this_thread();
  if (runs_as_plain_thread(thread, address_of(&frame))) {
    // A poison that was meant for the thread's last goroutine.
    if (!thread.is_on_signal_stack(address_of(&frame))) set_guard(0);
    return nullptr;
  }
  if (!thread.is_on_segment(address_of(&frame))) return &begin_callback(thread, frame);
  use_segment(thread, *thread.travelling.stack);
  return grow_unless_room(*thread.travelling.stack, frame);
}

segment* weft_choose_segment_for_runtime(const growth_frame& frame) {
  return grow_unless_room(*this_thread().travelling.stack, frame);
}

void weft_end_callback() {
  thread_state& thread = this_thread();
  const bool to_foreign = thread.travelling.stack->outer_was_foreign;
  pop_segment(thread);
  set_mode(thread, to_foreign);
}

/// A stack pointer with `room` below it; zero if the present one will do.
std::uintptr_t weft_choose_stack_pointer(const void* frame, std::size_t room) {
  thread_state& thread = this_thread();
  if (!thread.is_on_segment(address_of(frame))) return 0;
  answer_monitor();
  segment& current = *thread.travelling.stack;
  if (address_of(frame) > current.limit && address_of(frame) - current.limit > room) return 0;
  segment& spare = grow(current, room);
  use_segment(thread, spare);
  return spare.top();
}

void weft_return_to_frame(const void* frame) {
  thread_state& thread = this_thread();
  if (runs_as_plain_thread(thread, address_of(frame))) return;
  if (!thread.is_on_segment(address_of(frame))) {
    abandon_callbacks(thread, address_of(frame));
    return;
  }
  note_skipped_frames(*thread.travelling.stack);
  while (!thread.travelling.stack->contains(address_of(frame))) {
    const segment& left = *thread.travelling.stack;
    if (left.outer_system_top != 0) thread.travelling.holds = left.outer_holds;
    pop_segment(thread);
  }
  set_mode(thread, false);
}

_Unwind_Reason_Code weft_unwind_frame(int /*version*/, _Unwind_Action actions,
                                      std::uint64_t /*exception_class*/,
                                      _Unwind_Exception* /*exception*/, _Unwind_Context* context) {
  if ((actions & _UA_FORCE_UNWIND) != 0 && this_thread().running != nullptr) {
    fatal("pthread_exit or pthread_cancel reached a goroutine, which does not own its thread");
  }
  if ((actions & _UA_CLEANUP_PHASE) != 0) {
    weft_return_to_frame(reinterpret_cast<void*>(_Unwind_GetGR(context, dwarf_frame_pointer)));
  }
  return _URC_CONTINUE_UNWIND;
}

}  // extern "C"

}  // namespace weft::detail
