#include "sched/hooks/pause.hpp"

#include "sched/idle.hpp"
#include "world/harmless.hpp"
#include "world/stack_walk.hpp"

namespace weft::detail {

constinit stop_request requested_stop;

namespace {

/// Many stops are over sooner than a thread could sleep and be woken.
constexpr int spins_before_sleep = 200;

struct alignas(block_alignment) {
  std::atomic<std::uint32_t> arrivals{0};
  std::atomic<std::uint32_t> releases{0};
  /// Threads that are waiting for a release, and those of them that are asleep.
  std::atomic<int> waiting{0};
  std::atomic<int> sleeping{0};
} constinit shared;

template <typename Condition>
void wait_while(Condition stopped) {
  ++shared.waiting;
  ++shared.arrivals;
  futex_wake(&shared.arrivals);
  for (int round = 0;; ++round) {
    const std::uint32_t releases = shared.releases;
    if (!stopped()) break;
    if (round < spins_before_sleep) {
      relax_cpu();
      continue;
    }
    ++shared.sleeping;
    futex_wait(shared.releases, releases);
    --shared.sleeping;
  }
  --shared.waiting;
}

/// While only one goroutine is stopped, the others have a use for its P.
void share_processor(const thread_state& thread) {
  const void* subject = requested_stop.subject.load(std::memory_order_relaxed);
  if (subject != nullptr && subject != &requested_stop && thread.own_processor != nullptr) {
    hand_on(detach());
  }
}

void describe(position& where, const thread_state& thread, const ucontext_t& context) {
  where.frame = frame_of_signal(context);
  where.describe(thread);
}

/// False, with the thread still at rest, if its goroutine is stopped.
bool try_to_end_rest(const thread_state& thread) {
  machine& own = *thread.own_machine;
  if (is_stopped(*thread.running)) return false;
  own.resting = false;
  std::atomic_thread_fence(std::memory_order_seq_cst);
  if (!is_stopped(*thread.running)) return true;
  own.resting = true;
  return false;
}

}  // namespace

void end_rest(thread_state& thread) {
  if (try_to_end_rest(thread)) return;
  share_processor(thread);
  wait_while([&] { return !try_to_end_rest(thread); });
}

void wait_until_released(thread_state& thread, const goroutine& picked) {
  thread.claimed.store(nullptr, std::memory_order_release);
  share_processor(thread);
  wait_while([&] { return is_stopped(picked); });
}

void pause_if_stopped(thread_state& thread) {
  if (thread.frozen == freeze::yes) {
    // The stopper is relying on the gate's record, whatever has happened since.
    share_processor(thread);
    wait_while([&] { return thread.frozen == freeze::yes; });
  }
  if (!is_stopped(*thread.running) || !thread.may_be_interrupted()) return;
  begin_rest(thread);
  end_rest(thread);
  // A tail call would take away the frame that has just been described.
  std::atomic_signal_fence(std::memory_order_seq_cst);
}

void pause_stray(thread_state& thread, const ucontext_t& context, bool in_assembly) {
  machine& own = *thread.own_machine;
  // Either of these means that the stopper is using `where`.
  if (own.resting || thread.frozen == freeze::yes) return;
  describe(own.where, thread, context);
  if (in_assembly ? requested_stop.waited == impatience::none : !holds_no_lock(own.where)) return;
  own.resting.store(true, std::memory_order_release);
  wait_while([&] { return !try_to_end_rest(thread); });
}

void note_culprit(const thread_state& thread, const ucontext_t& context) {
  if (requested_stop.waited != impatience::overdue) return;
  position where;
  describe(where, thread, context);
  thread.own_machine->culprit = find_culprit(where);
}

const std::atomic<std::uint32_t>& arrivals() { return shared.arrivals; }

void release_threads() {
  ++shared.releases;
  if (shared.sleeping != 0) futex_wake_all(&shared.releases);
}

void await_departures() {
  spin_until([] { return shared.waiting == 0; });
}

}  // namespace weft::detail
