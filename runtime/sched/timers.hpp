// Each P's timers, soonest first.
#pragma once

#include <atomic>
#include <cstddef>

#include "os/lock.hpp"
#include "sched/goroutine.hpp"

namespace weft::detail {

struct blocked_call;

/// Only the P's owner adds to it. Any thread may cancel, or take what is due.
class timer_queue {
 public:
  /// For a goroutine that is waiting for nothing else.
  void add(nanoseconds deadline, goroutine& sleeper);
  /// For a goroutine's call, which must cancel the timer unless the timer is what ends it.
  void add(nanoseconds deadline, blocked_call& call);
  void cancel(blocked_call& call);

  /// Makes runnable the goroutines whose time has come, in order, up to a batch.
  goroutine_list take_due(nanoseconds now);

  /// When `take_due` is next worth calling; `forever` if there is no timer.
  [[nodiscard]] nanoseconds earliest() const { return earliest_.load(std::memory_order_relaxed); }

 private:
  struct entry;

  void rise(std::size_t hole, entry added) WEFT_REQUIRES(lock_);
  void push(entry added) WEFT_REQUIRES(lock_);
  entry pop() WEFT_REQUIRES(lock_);
  void publish_earliest() WEFT_REQUIRES(lock_);
  void tidy() WEFT_REQUIRES(lock_);
  void resize(std::size_t capacity) WEFT_REQUIRES(lock_);

  thread_lock lock_;
  /// A heap.
  entry* entries_ WEFT_GUARDED_BY(lock_) = nullptr;
  std::size_t size_ WEFT_GUARDED_BY(lock_) = 0;
  std::size_t capacity_ WEFT_GUARDED_BY(lock_) = 0;
  std::size_t cancelled_ WEFT_GUARDED_BY(lock_) = 0;
  nanoseconds next_burst_ WEFT_GUARDED_BY(lock_) = 0;
  std::atomic<nanoseconds> earliest_{forever};
};

}  // namespace weft::detail
