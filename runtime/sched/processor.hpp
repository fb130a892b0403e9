// The right to run goroutines, and the queues and caches that go with it: Go's P.
//
// A P is idle, or belongs to one thread, or is on its way to one. Its owner alone may add to its
// queues and use its cache. Ps are never freed: those beyond the current number are retired.
#pragma once

#include <atomic>
#include <cstdint>
#include <span>

#include "sched/global_queue.hpp"
#include "sched/run_queue.hpp"
#include "sched/solo.hpp"
#include "sched/timers.hpp"
#include "stack/blocks.hpp"

namespace weft::detail {

/// What the monitor remembers of a P from one look to the next. Only it touches this.
struct observation {
  std::int64_t slice = -1;
  nanoseconds slice_seen = 0;
  std::int64_t turn = -1;
  nanoseconds turn_seen = 0;
  /// How many turns it had taken at the last offer of a solo.
  std::int64_t turns_at_offer = 0;
  nanoseconds foreign_seen = 0;
  /// How often it has asked for this slice to end.
  int requests = 0;
};

struct alignas(block_alignment) processor {
  /// The goroutine that was last made runnable here. It goes first and inherits the time slice, so
  /// goroutines that pass messages run as one.
  std::atomic<goroutine*> run_next{nullptr};
  /// Count the goroutines that have been picked, and the time slices that have begun.
  counter turns;
  counter slices;
  /// The last turn that is known to be a hog's, and until when that may run if others wait.
  std::atomic<std::int64_t> hog_turn{-1};
  std::atomic<nanoseconds> hog_protected_until{0};
  std::atomic<std::int64_t> preempted_turn{-1};
  /// When that turn's alarm goes off, if it has one.
  std::atomic<nanoseconds> alarm_due{0};
  /// When a hog last gave way here.
  nanoseconds hog_left = 0;
  /// Turns until the next look at the timers and the global queue.
  int turns_until_poll = 1;
  /// Asks the owner to look at them at its next turn, and at `retired` and the slice too.
  std::atomic<bool> interrupted{false};
  /// The slice is being ended early for a woken goroutine, not because it has run out.
  std::atomic<bool> was_interrupted_for_wakeup{false};
  std::atomic<bool> retired{false};

  std::uint64_t next_identifier = 0;
  std::uint64_t last_identifier = 0;
  run_queue queue;
  solo alone;

  /// How long a thief spins here before it sleeps, and when a spin last found work.
  nanoseconds spin_time = 0;
  nanoseconds found_work_at = 0;
  std::int64_t found_work_turn = 0;
  nanoseconds theft_delay = 0;

  counter goroutines_started;
  counter goroutines_finished;
  counter steals;
  counter synchronous_preemptions;
  counter asynchronous_preemptions;

  timer_queue timers;
  block_cache cache;

  /// Null unless a thread has it.
  alignas(block_alignment) std::atomic<machine*> owner{nullptr};
  /// Nobody has it or is about to. Changed under the lock of sched/idle.cpp, as are the links.
  std::atomic<bool> idle{true};
  processor* next = nullptr;
  processor* previous = nullptr;
  /// While it waits for a new thread: whether that should start by looking for work to steal.
  bool wants_spinning_thread = false;

  observation observed;

  [[nodiscard]] bool has_local_work() const {
    return queue.size() != 0 || run_next.load(std::memory_order_relaxed) != nullptr;
  }

  [[nodiscard]] bool runs_hog() const {
    return hog_turn.load(std::memory_order_relaxed) == turns.get();
  }

  /// Not merely one that the monitor has seen run for a while.
  [[nodiscard]] bool runs_preempted_hog() const {
    return preempted_turn.load(std::memory_order_relaxed) == turns.get();
  }

  /// Whether a goroutine that has run before is queued. For the monitor.
  [[nodiscard]] bool has_woken_work() const;

  // The rest is for the owner.

  void push(goroutine& added) {
    if (!queue.push(added)) [[unlikely]] {
      overflow(added);
    }
  }

  void push(goroutine_list added) {
    while (goroutine* each = added.pop_front()) push(*each);
  }

  /// Also the full barrier that waking another P needs, unless the P is solo; see sched/idle.cpp.
  [[gnu::always_inline]] void push_next(goroutine& added) {
    if (goroutine* displaced = exchange_run_next(&added)) push(*displaced);
  }

  [[gnu::always_inline]] goroutine* take_run_next() {
    return run_next.load(std::memory_order_relaxed) != nullptr ? exchange_run_next(nullptr)
                                                               : nullptr;
  }

  [[gnu::always_inline]] goroutine* pop() {
    goroutine* taken = nullptr;
    return alone.try_alone([&](solo::token) { return taken = queue.pop_alone(), true; })
               ? taken
               : queue.pop();
  }

  /// Moves the goroutine in `run_next`, if any, to the back of the queue.
  void demote_run_next() {
    if (goroutine* demoted = take_run_next()) push(*demoted);
  }

  /// Moves everything runnable to the global queue.
  void drain();

 private:
  [[gnu::always_inline]] goroutine* exchange_run_next(goroutine* added) {
    goroutine* before = nullptr;
    const auto plainly = [&](solo::token) {
      before = run_next.load(std::memory_order_relaxed);
      run_next.store(added, std::memory_order_release);
      return true;
    };
    return alone.try_alone(plainly) ? before : run_next.exchange(added);
  }

  void overflow(goroutine& added);
};

/// Every P that there has ever been, retired ones too.
std::span<processor* const> all_processors();

/// Makes sure that there are this many. The caller holds the lock of sched/idle.cpp.
void create_processors(int count);

/// Whether any queue has a goroutine in it.
bool any_runnable();

/// The soonest timer of any P.
nanoseconds earliest_timer();

}  // namespace weft::detail
