// The parts of a blocking object that must be visible for it to live on a caller's stack. Only the
// runtime changes them.
#pragma once

#include <atomic>
#include <cstdint>
#include <system_error>

#include "weft/detail/support.hpp"

namespace weft::detail {

struct blocked_call;
struct goroutine;

/// A blocked call's place in one list. A select has one for each of its cases.
struct waiter {
  waiter* next;
  waiter* previous;
  /// Exactly one of these is set: a goroutine that waits for this alone, or any other call.
  goroutine* sleeper;
  blocked_call* call;
  /// What the waker and the waiter pass between them.
  void* data;
  bool listed;
  bool succeeded;
};

/// Oldest first.
struct waiter_list {
  waiter* first = nullptr;
  waiter* last = nullptr;
};

/// A lock that is held for a few instructions.
struct short_lock {
  static constexpr std::uint64_t taken = 1;
  /// Any other value means that it is free.
  std::atomic<std::uint64_t> word{0};
};

WEFT_API void wait_until_released(short_lock& lock) noexcept;

/// A lock and its waiters. Whoever lets the last user in may still be on the way out, so the
/// destructor waits for that.
struct wait_queue {
  ~wait_queue() {
    if (lock.word.load(std::memory_order_acquire) == short_lock::taken) wait_until_released(lock);
  }

  short_lock lock;
  waiter_list waiters;
};

enum class wait_status : std::uint8_t { done, closed, would_block, cancelled, timed_out };

/// Set once, to a status other than `done`, which wakes all who wait for it.
struct latch {
  wait_queue queue;
  std::atomic<wait_status> status{wait_status::done};
};

WEFT_API void set_latch(latch& target, wait_status status) noexcept;

/// What the runtime knows of a cancel_scope.
struct cancellation {
  latch stopped;
  std::int64_t deadline = no_deadline;
  /// Stops the tokens of this scope and those around it whose deadlines have passed.
  void (*catch_up)(cancellation& self) noexcept = nullptr;
};

/// The calling goroutine's or thread's innermost scope; null if there is none.
WEFT_API cancellation* current_cancellation() noexcept;
WEFT_API cancellation* exchange_cancellation(cancellation* innermost) noexcept;

[[noreturn, gnu::noinline, gnu::cold]] inline void raise_interruption(wait_status status) {
  raise(std::system_error(std::make_error_code(
      status == wait_status::timed_out ? std::errc::timed_out : std::errc::operation_canceled)));
}

inline void raise_if_interrupted(wait_status status) {
  if (status >= wait_status::cancelled) raise_interruption(status);
}

}  // namespace weft::detail
