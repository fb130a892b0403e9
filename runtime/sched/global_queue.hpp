// The queue that all Ps share: for overflow, for preempted goroutines, and for those made runnable
// by a thread without a P.
#pragma once

#include <cstddef>

#include "sched/goroutine.hpp"

namespace weft::detail::global_queue {

void push(goroutine& added);
void push(goroutine_list added);

/// Takes one P's share, and at most `most` of each kind.
goroutine_list take(std::size_t most);

/// Takes a goroutine that has kept its thread, and so can run when no thread is to be had.
goroutine* take_one_with_thread();

/// Sequentially consistent with the pushes, as sched/idle.cpp needs.
std::size_t size();

/// How many goroutines that need a thread have been taken, and whether one is waiting now.
struct progress {
  std::size_t taken;
  bool waiting;
};
progress progress_without_threads();

/// While the process exits, goroutines that are not needed for that are set aside instead of
/// queued. Turning this off queues them again.
void set_aside_unneeded(bool on);

}  // namespace weft::detail::global_queue
