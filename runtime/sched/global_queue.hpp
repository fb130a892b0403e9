// The queue that all Ps share.
#pragma once

#include <cstddef>

#include "sched/goroutine.hpp"

namespace weft::detail::global_queue {

enum class lane : std::uint8_t {
  /// Woken where there was no P to queue it on. It preempts a hog.
  woken,
  /// New, or spilled from a P's own queue.
  ordinary,
  /// Preempted. These stay out of the Ps' own queues, where woken goroutines would wait behind
  /// them.
  hog,
  /// Preempted for the first time since it blocked, and early. It may well be no hog, so it does
  /// not
  /// wait for each of those to have a whole slice.
  new_hog,
};

void push(goroutine& added, lane which);
void push(goroutine_list added, lane which);

/// Takes one P's share of those that are not hogs, woken ones first, and at most `most` of a kind.
goroutine_list take(std::size_t most);
goroutine* take_hog();

/// Takes a goroutine that has kept its thread, and so can run when no thread is to be had.
goroutine* take_one_with_thread();

/// Sequentially consistent with the pushes, as sched/idle.cpp needs.
std::size_t size();
/// These may be a moment out of date.
bool has_woken();
bool has_hog();
bool has_other_than_hogs();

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
