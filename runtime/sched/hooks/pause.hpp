// A thread's half of a stop. world/stop.cpp has the design and the other half.
#pragma once

#include <ucontext.h>

#include <atomic>

#include "sched/machine.hpp"

namespace weft::detail {

/// How long a stop has been waiting.
enum class impatience : std::uint8_t {
  none,
  /// Long enough to stop a thread in inline assembly.
  some,
  /// Long enough to say who is to blame.
  overdue,
};

/// Only the stopper writes these, and every context switch reads the first.
struct alignas(block_alignment) stop_request {
  /// Null, or the goroutine to stop. For all of them, it is the address of this request.
  std::atomic<const void*> subject{nullptr};
  std::atomic<impatience> waited{impatience::none};
};
extern constinit stop_request requested_stop;

[[gnu::always_inline]] inline bool is_stopped(const goroutine& asked) {
  const void* subject = requested_stop.subject.load(std::memory_order_relaxed);
  return subject != nullptr && (subject == &requested_stop || subject == &asked);
}

/// Call before a switch to `next`, and before touching its context. False if it is stopped.
[[gnu::always_inline]] inline bool announce_switch(thread_state& thread, const goroutine& next) {
  thread.claimed.store(&next, std::memory_order_relaxed);
  // The stopper's barrier orders the store before the load.
  std::atomic_signal_fence(std::memory_order_seq_cst);
  return !is_stopped(next);
}

/// Says that the thread's goroutine stays in the calling function until `end_rest`.
[[gnu::always_inline]] inline void begin_rest(const thread_state& thread) {
  thread.own_machine->where.capture(thread);
  thread.own_machine->resting.store(true, std::memory_order_release);
}

/// Waits while the goroutine is stopped. This and the next two may give the thread's P away.
void end_rest(thread_state& thread);

/// For the scheduler context, which has picked a goroutine that is stopped.
void wait_until_released(thread_state& thread, const goroutine& picked);

/// For a checkpoint: waits in place if the goroutine is stopped and may be here.
void pause_if_stopped(thread_state& thread);

/// For the signal handler, at a place where the thread cannot reach a checkpoint: waits in the
/// handler if that is safe.
void pause_stray(thread_state& thread, const ucontext_t& context, bool in_assembly);

/// For the signal handler: if the stop is overdue, notes which function is holding it up.
void note_culprit(const thread_state& thread, const ucontext_t& context);

// For the stopper.

/// Counts the threads that have come to a halt, so that it can sleep until one does.
const std::atomic<std::uint32_t>& arrivals();
/// Wakes the threads, once the request has been withdrawn.
void release_threads();
/// Waits until they have all noticed, so that no run of stops can starve them.
void await_departures();

}  // namespace weft::detail
