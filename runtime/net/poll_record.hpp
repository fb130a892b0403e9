// What the runtime keeps for an open descriptor, and the loop that every call on one goes through.
//
// Records are reused and never freed, and each close begins a new generation. So a stale handle or
// a late event can always lock its record, and finds out there that it is stale.
//
// A call uses the descriptor's number only for one non-blocking system call at a time, never while
// it is parked. A close waits for those, so no call reaches a number that has been reused.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <utility>

#include "sync/waiting.hpp"
#include "weft/detail/descriptor.hpp"

namespace weft::detail {

enum class descriptor_kind : std::uint8_t { tcp, other_socket, not_a_socket };

/// The lock guards all of it. None of the program's code runs under that.
struct alignas(block_alignment) poll_record {
  /// Edge-triggered events say only that something has changed. A call is worth trying unless one
  /// has found nothing to do since the last of them.
  struct side {
    waiter_list waiters;
    nanoseconds deadline = forever;
    std::uint32_t events = 1;
    std::uint32_t exhausted_at = 0;
  };

  /// Made afresh for each descriptor.
  struct state {
    int number = -1;
    descriptor_kind kind = descriptor_kind::other_socket;
    /// A short read has emptied the socket, unless it stopped at the end or at urgent data.
    bool short_read_exhausts = false;
    /// A write is under way, and others wait in `writers` so as not to mix their bytes with it.
    bool being_written = false;
    /// What epoll reports. A side is added when a call first has to wait for it.
    std::uint32_t subscribed = 0;
    std::array<side, 2> sides;
    waiter_list writers;
  };

  short_lock lock;
  /// Atomic, because a close watches it without the lock.
  std::atomic<std::uint32_t> system_calls{0};
  std::uint64_t generation = 0;
  state open;
  poll_record* next_free = nullptr;

  side& side_for(direction way) { return open.sides[static_cast<std::size_t>(way)]; }
};

inline int error_of(long result) { return result < 0 ? static_cast<int>(-result) : 0; }
int error_for(wait_status status);

/// Unlike `acquire`, this never passes a gate, so it suits the scheduler, and a call that a close
/// may be spinning for.
inline void lock_without_gate(poll_record& record) {
  spin_until([&] { return try_acquire(record.lock); });
}

/// Takes charge of a non-blocking descriptor. The poller must have been started.
descriptor open_record(int number, descriptor_kind kind);
/// Wakes the blocked calls and closes the descriptor. False if that has been done.
bool close_record(descriptor target);

/// Locks the record; false, with no lock, if the descriptor has been closed.
inline bool lock_if_open(descriptor target) {
  if (target.record == nullptr) return false;
  acquire(target.record->lock);
  if (target.record->generation == target.generation) return true;
  release(target.record->lock);
  return false;
}

/// Locks the record once a call is worth trying. Gives an error, with no lock, otherwise.
int lock_when_ready(descriptor target, direction way);

/// Waits until no other write is under way, or gives an error.
int begin_writing(descriptor target);
void end_writing(descriptor target);

/// Calls `attempt(number, kind)` without the record's lock, which the caller holds before and
/// after.
template <typename Attempt>
[[gnu::always_inline]] inline long call_unlocked(poll_record& record, const Attempt& attempt) {
  const int number = record.open.number;
  const descriptor_kind kind = record.open.kind;
  record.system_calls.store(record.system_calls + 1, std::memory_order_relaxed);
  release(record.lock);
  const long result = attempt(number, kind);
  lock_without_gate(record);
  record.system_calls.store(record.system_calls - 1, std::memory_order_release);
  return result;
}

/// Repeats a system call, parking in between, until it gives something other than -EAGAIN. A read
/// of a stream says how much it `asked` for: after a short one, the next would be bound to fail.
template <typename Attempt>
[[gnu::always_inline]] inline long perform(descriptor target, direction way, const Attempt& attempt,
                                           std::size_t asked = 0) {
  if (way == direction::writing) sanitizers::release(&sanitizers::network);
  for (;;) {
    if (const int error = lock_when_ready(target, way)) return -error;
    poll_record& record = *target.record;
    const std::uint32_t events = record.side_for(way).events;
    const long result = call_unlocked(record, attempt);
    const bool emptied =
        result > 0 && std::cmp_less(result, asked) && record.open.short_read_exhausts;
    if ((result == -EAGAIN || emptied) && record.generation == target.generation) {
      record.side_for(way).exhausted_at = events;
    }
    release(record.lock);
    if (result == -EAGAIN || result == -EINTR) continue;
    if (way == direction::reading) sanitizers::acquire(&sanitizers::network);
    return result;
  }
}

}  // namespace weft::detail
