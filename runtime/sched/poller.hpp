// One epoll instance for the whole process, and who looks at it when.
//
//   a P with nothing to run       polls before it steals, and while it spins
//   a busy P                      polls now and then
//   one idle thread               sleeps on it, while a P is idle
//   the monitor                   sleeps on it when none of those will look soon
//
// All of that stops while no descriptor is registered. Counting waiters instead would have every
// blocked call write to a cache line that all Ps share.
#pragma once

#include <atomic>
#include <cstdint>

#include "sched/goroutine.hpp"

namespace weft::detail::poller {

/// Where one thread at a time sleeps until there is an event.
class lookout {
 public:
  /// False if another thread has the place. Whoever gets it must `sleep` or `leave`.
  bool occupy(const void* sleeper) {
    const void* nobody = nullptr;
    return occupant_.compare_exchange_strong(nobody, sleeper);
  }
  void leave() { occupant_ = nullptr; }
  [[nodiscard]] bool is_occupied() const { return occupant_ != nullptr; }
  [[nodiscard]] bool holds(const void* sleeper) const { return occupant_ == sleeper; }

  /// Sleeps until the deadline at the latest, and leaves. The goroutines that events have woken are
  /// then in the global queue; true if there were any.
  bool sleep(nanoseconds deadline);

  /// Ends that thread's sleep, or its next, if it is the occupant. Safe in a signal handler.
  void rouse(const void* sleeper) const {
    if (holds(sleeper)) ring();
  }

  /// Gives an error.
  int open();

 private:
  void ring() const;

  std::atomic<const void*> occupant_{nullptr};
  /// An eventfd.
  int bell_ = -1;
};

struct alignas(block_alignment) shared_state {
  std::atomic<int> registered{0};
  lookout for_idle_thread;
  lookout for_monitor;
};
extern constinit shared_state shared;

inline bool is_active() { return shared.registered != 0; }

/// Whether an event would wake no thread.
inline bool is_unattended() {
  return is_active() && !shared.for_idle_thread.is_occupied() && !shared.for_monitor.is_occupied();
}

/// Makes runnable the goroutines that events have woken, up to a batch. It does not block.
goroutine_list take_ready();
/// The same, unless a thread is asleep on the events or has looked at them within `interval`.
goroutine_list take_overdue(nanoseconds interval);

// For poll records. The first two give an error.

/// Starts the runtime and opens the poller's own descriptors, unless that has been done.
int start();
/// Changes which events are reported, edge-triggered, with `key`. It was none if `is_new`.
int subscribe(int number, std::uint32_t events, std::uint64_t key, bool is_new);
void unsubscribe(int number);

}  // namespace weft::detail::poller
