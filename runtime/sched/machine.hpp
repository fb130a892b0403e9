// An OS thread that runs goroutines: Go's M. The runtime makes all of them itself, with stacks of
// its own choosing, so no thread of the program's ever becomes one.
#pragma once

#include <pthread.h>

#include <array>
#include <atomic>
#include <csignal>
#include <cstdint>
#include <optional>

#include "os/lock.hpp"
#include "sched/goroutine.hpp"
#include "stack/address_space.hpp"
#include "stack/position.hpp"

namespace weft::detail {

/// The layout that the Itanium C++ ABI gives __cxa_eh_globals.
struct exception_globals {
  void* caught = nullptr;
  unsigned uncaught = 0;
};

/// Machines are reused and never freed, so a stale pointer to one is safe to look through.
struct alignas(block_alignment) machine {
  // For the thread itself.

  /// Where a goroutine goes when it has nothing to switch to.
  void* scheduler_context = nullptr;
  /// A goroutine that was picked, but that only the scheduler context can resume.
  goroutine* picked = nullptr;
  /// libc's and the C++ library's state for this thread, which goroutines take along.
  int* error_number = nullptr;
  exception_globals* exceptions = nullptr;
  /// The native locks that the goroutine holds, for as many as fit.
  std::array<const void*, 16> native_locks{};
  std::uint32_t native_lock_count = 0;
  /// Signals that found no safe point since the last checkpoint.
  int missed_signals = 0;
  /// Managed code has used this thread's own copy of a per-goroutine variable.
  bool used_thread_copies = false;
  /// The goroutine has changed the signal mask, which counts as a pin.
  bool mask_differs = false;
  /// The kernel's timer for sched/alarm.hpp, once it has needed one.
  std::optional<int> alarm;
  /// What the program thinks its signal stack is.
  stack_t programs_signal_stack{nullptr, SS_DISABLE, 0};

  // How it is given a P. The giver writes these and then sets the event.

  processor* offered = nullptr;
  /// It is looking for work, and is counted as such in sched/idle.cpp.
  bool spinning = false;
  thread_event wakeup;

  /// In the list of idle machines, under its lock; or in one of machine.cpp's.
  machine* next = nullptr;
  machine* previous = nullptr;
  bool idle = false;

  // For the monitor. The thread sets the first three before it first takes a P.

  thread_state* thread = nullptr;
  std::uintptr_t* guard = nullptr;
  int thread_id = 0;
  /// See sched/requests.cpp.
  std::atomic<bool> monitor_deciding{false};
  /// The monitor sets both as it sends a signal. A checkpoint clears them, and any SIGURG clears
  /// the second, since the kernel may have merged the monitor's into that one.
  std::atomic<bool> signal_sent{false};
  std::atomic<bool> signal_in_flight{false};
  bool listed_as_stray = false;
  machine* next_stray = nullptr;
  pthread_t handle{};
  thread_stacks stacks;

  // For a stopper; see world/stop.cpp.

  /// In the list of machines that may have a goroutine, under `requester_lock`.
  machine* next_living = nullptr;
  machine** link_to_living = nullptr;
  /// Its goroutine is at `where`. The thread writes both, unless it is frozen.
  std::atomic<bool> resting{false};
  position where;
  /// An address in the function that is holding up a stop.
  std::atomic<std::uintptr_t> culprit{0};
  /// The goroutine that is stopped on it. Only the stopper touches these two.
  const goroutine* stopped = nullptr;
  machine* next_stopped = nullptr;

  /// Where the standstill of this number found it; see diag/standstill.cpp.
  struct {
    std::atomic<std::uint32_t> number{0};
    const goroutine* running = nullptr;
    position where;
  } still;
};

/// Remembers the calling thread's signal mask, which every machine starts with.
void prepare_machines();
std::uint64_t machine_signal_mask();

/// Frees the calling thread from a goroutine that has ended while it was pinned.
void release_pins(thread_state& thread);

/// Starts a thread with this P, or with none; false if the system refuses. Only the monitor calls
/// this and the next: it is a plain thread, on which libc may do what it likes.
bool create_machine(processor* first, bool spinning);

/// Joins the threads that have retired. `before` is called between noting which those are and
/// freeing their thread states. True if one has yet to end.
bool reap_machines(void (*before)());

/// Makes the calling thread the P's owner, or ends that.
void attach(processor& taken);
processor& detach();

/// Hands a P to a thread that is waiting for one, or is about to.
void offer(machine& receiver, processor& given, bool spinning);

}  // namespace weft::detail
