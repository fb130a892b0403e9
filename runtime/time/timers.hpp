// Each P's sleeping goroutines, soonest first.
#pragma once

#include <atomic>
#include <cstddef>

#include "os/lock.hpp"
#include "sched/goroutine.hpp"

namespace weft::detail {

/// Only the P's owner adds to it. Any thread may take what is due.
class timer_queue {
 public:
  void add(nanoseconds deadline, goroutine& sleeper);

  /// Takes the sleepers whose time has come, in order, up to a batch.
  goroutine_list take_due(nanoseconds now);

  /// `forever` if there is none.
  [[nodiscard]] nanoseconds earliest() const { return earliest_.load(std::memory_order_relaxed); }

 private:
  struct entry {
    nanoseconds deadline;
    goroutine* sleeper;
  };

  void resize(std::size_t capacity) WEFT_REQUIRES(lock_);

  thread_lock lock_;
  /// A heap.
  entry* entries_ WEFT_GUARDED_BY(lock_) = nullptr;
  std::size_t size_ WEFT_GUARDED_BY(lock_) = 0;
  std::size_t capacity_ WEFT_GUARDED_BY(lock_) = 0;
  std::atomic<nanoseconds> earliest_{forever};
};

}  // namespace weft::detail
