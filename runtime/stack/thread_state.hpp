// What each OS thread knows about the goroutine on it. The plugin's code and the runtime's assembly
// reach it at fixed offsets; a plain thread has one too, in its initial state.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <utility>

#include "arch/arch.hpp"
#include "os/backoff.hpp"
#include "stack/pause_reason.hpp"
#include "weft/abi/layout.h"

namespace weft::detail {

struct block_cache;
struct cancellation;
struct goroutine;
struct machine;
struct processor;
struct segment;

/// A guard that no stack pointer is above.
inline constexpr std::uintptr_t poisoned_guard = ~std::uintptr_t{0};

/// Whether the monitor may take the thread's P, or may signal it. It never may do both.
enum class thread_mode : std::uint8_t {
  /// In managed code, the runtime or a harmless routine. It may be signalled.
  managed,
  /// Behind the gate. The thread does not touch its P in this mode, nor in the next.
  foreign,
  /// The same, and the monitor has seen it during this very call.
  foreign_seen,
  /// Stuck where it cannot be stopped, in a long harmless routine or in inline assembly. Its P is
  /// taken as if it were foreign. It will come back to managed code without passing a gate, so the
  /// guard stays poisoned and the monitor goes on signalling until it reaches a checkpoint.
  stray,
};

inline bool is_foreign(thread_mode mode) {
  return mode == thread_mode::foreign || mode == thread_mode::foreign_seen;
}

/// Whether a stop has counted on the thread's staying behind its gate; see world/stop.cpp.
enum class freeze : std::uint8_t { no, maybe, yes };

/// The part that a goroutine takes along when it leaves its thread.
struct travelling_state {
  /// The addresses of its thread_locals, by descriptor index. Empty only on a plain thread.
  void** locals = nullptr;
  std::uint64_t local_count = 0;
  /// Open nosplit, nopreempt and no_preempt scopes: neither preemption nor hand-off.
  std::uint32_t holds = 0;
  /// It has run managed code that may raise a flag which a context switch leaves behind.
  bool raises_stray_flags = false;
  bool has_been_preempted = false;
  /// The runtime is running the program's code under a lock: no preemption, but if that code
  /// blocks, the P is handed off.
  std::uint16_t deferrals = 0;
  /// The segment in use.
  segment* stack = nullptr;
};

struct thread_state {
  travelling_state travelling;

  /// The thread writes it; the monitor only ever changes `foreign` to `foreign_seen`.
  std::atomic<thread_mode> mode{thread_mode::managed};
  /// The goroutine may have left something in this thread since it last blocked.
  bool tied = false;
  /// Set by the monitor, cleared by the thread at a checkpoint.
  std::atomic<bool> attention{false};
  /// Set by the monitor, cleared by the thread when a new time slice begins.
  std::atomic<bool> preemption_requested{false};
  /// thread_pins and native locks.
  std::uint32_t pins = 0;

  /// Below the system stack is the signal stack, and above it are the segments.
  std::uintptr_t system_stack_begin = 0;
  std::uintptr_t system_stack_end = ~std::uintptr_t{0};
  /// Where the next foreign call begins: below the scheduler, and below any foreign frames that
  /// have called back. Just above it is room for a gate_record.
  std::uintptr_t system_top = 0;
  segment* checkpoint_segment = nullptr;
  /// Only a stopper writes this.
  std::atomic<freeze> frozen{freeze::no};
  /// See sched/alarm.hpp. It stays set after the alarm has gone off.
  std::atomic<bool> alarm_set{false};
  /// The goroutine is inside stop_the_world, and has put its P aside.
  bool stops_world = false;
  /// What the Weft call in progress waits for, should it block.
  pause_reason waits_for = pause_reason::none;
  /// `system_top` outside callbacks.
  std::uintptr_t outermost_system_top = 0;

  goroutine* running = nullptr;
  machine* own_machine = nullptr;
  /// The thread's P and that P's memory. The monitor clears both when it takes the P.
  processor* own_processor = nullptr;
  block_cache* cache = nullptr;
  /// The goroutine that the thread is running, or is about to. The thread writes it for a stopper.
  std::atomic<const goroutine*> claimed{nullptr};

  /// Whether the goroutine may be stopped against its will.
  [[nodiscard]] bool may_be_interrupted() const {
    return travelling.holds == 0 && travelling.deferrals == 0;
  }

  /// The innermost cancel_scope of the goroutine, or of the plain thread.
  cancellation* scope = nullptr;
  std::uint64_t random_state = 0;
  backoff collisions;

  /// Whether the goroutine stays on this thread even when it blocks.
  [[nodiscard]] bool is_pinned() const { return pins != 0 || system_top != outermost_system_top; }
  [[nodiscard]] bool is_on_segment(std::uintptr_t address) const {
    return address > system_stack_end;
  }
  [[nodiscard]] bool is_on_signal_stack(std::uintptr_t address) const {
    return address < system_stack_begin;
  }
};

static_assert(offsetof(thread_state, travelling.locals) == WEFT_ABI_THREAD_LOCALS);
static_assert(offsetof(thread_state, travelling.local_count) == WEFT_ABI_THREAD_LOCAL_COUNT);
static_assert(offsetof(thread_state, travelling.holds) == WEFT_ABI_THREAD_HOLDS);
static_assert(offsetof(thread_state, travelling.raises_stray_flags) == WEFT_ABI_THREAD_STRAY_FLAGS);
static_assert(offsetof(thread_state, tied) == WEFT_ABI_THREAD_TIED);
static_assert(offsetof(thread_state, attention) == WEFT_ABI_THREAD_ATTENTION);
static_assert(offsetof(thread_state, preemption_requested) == WEFT_ABI_THREAD_PREEMPTION_REQUESTED);

/// A value for `system_top`, given the lowest address that is in use.
inline std::uintptr_t system_top_below(std::uintptr_t address) {
  return (address & ~std::uintptr_t{15}) - sizeof(gate_record);
}

/// The reference is stale after anything that may block or run the program's code: ask again.
[[gnu::always_inline]] inline thread_state& this_thread() {
  return *static_cast<thread_state*>(thread_state_address());
}

/// Passes a checkpoint if the monitor has asked for one. The runtime does so after it has run the
/// program's code, which may have come back without its P.
[[gnu::always_inline]] inline void answer_monitor() {
  // The monitor's barrier orders the stores before this against the load; see requests.cpp.
  std::atomic_signal_fence(std::memory_order_seq_cst);
  if (this_thread().attention.load(std::memory_order_relaxed)) [[unlikely]] {
    weft_checkpoint();
  }
}

/// Calls a function that may block and that leaves nothing in the thread. A foreign one is called
/// through the gate, so that the P can be handed off; the runtime's direct calls keep the P. The
/// thread is the same afterwards.
template <typename Function, typename... Arguments>
auto call_blocking(Function* function, Arguments... arguments) {
  struct while_tied {
    bool before = std::exchange(this_thread().tied, true);
    ~while_tied() {
      answer_monitor();
      this_thread().tied = before;
    }
  } const scope;
  Function* volatile unknown_target = function;
  return unknown_target(arguments...);
}

}  // namespace weft::detail
