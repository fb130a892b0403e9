// A call that may be ended by any of several things: the cases of a select, a deadline, a
// cancellation. Each of them claims the call before it acts, and only the first claim succeeds.
#pragma once

#include <atomic>

#include "os/lock.hpp"
#include "sched/goroutine.hpp"
#include "weft/detail/waiting.hpp"

namespace weft::detail {

struct blocked_call {
  /// For the calling goroutine or plain thread.
  blocked_call();

  /// The winner must then call `wake`, unless it is the caller itself, giving up.
  bool claim(const void* cause) {
    const void* nobody = nullptr;
    return winner.compare_exchange_strong(nobody, cause, std::memory_order_acq_rel);
  }

  /// The call may be gone as soon as this begins.
  void wake();
  /// The same for a goroutine's call, but leaves it to the caller to queue what this returns.
  goroutine* mark_woken() {
    goroutine* woken = sleeper;
    return progress.exchange(phase::woken, std::memory_order_acq_rel) == phase::suspended ? woken
                                                                                          : nullptr;
  }

  /// Blocks until the call is woken, and gives the cause: the call itself if it was the deadline.
  const void* block(nanoseconds deadline);

  /// Null for a plain thread.
  goroutine* const sleeper;
  std::atomic<const void*> winner{nullptr};

  /// The caller may take locks, and so lose its P, between joining a list and blocking. So its
  /// goroutine stays in the running state until then, and a waker that comes first leaves it be.
  enum class phase : std::uint8_t { preparing, suspended, woken };
  std::atomic<phase> progress{phase::preparing};
  thread_event event;

  /// What its timer's entry points at; guarded by that timer queue's lock.
  blocked_call** timer_cell = nullptr;
};

}  // namespace weft::detail
