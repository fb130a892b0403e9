// Single-steps a goroutine with the trap flag, and tries to preempt it at every instruction.
#pragma once

#include <cstdint>

enum class attempt : std::uint8_t {
  /// Sends the preemption signal before each instruction.
  signal,
  /// Poisons the guard before each instruction, as the monitor might.
  poison,
  /// One of the two, or neither, at random; and steps through the checkpoints too.
  random,
};

struct step_counts {
  long steps = 0;
  /// Signals that the runtime answered by preempting.
  long diversions = 0;
};

/// Installs the handlers, and resets the counts.
void prepare_stepping(attempt kind, unsigned seed);
step_counts counts_so_far();

/// A checkpoint that is not stepped through has a false return address, which a walk of the stack
/// cannot follow. This puts the true ones in place, or takes them out again.
void swap_return_addresses();

// The flag belongs to the thread, so a blocking call may pass it to another goroutine.
void start_stepping();
void stop_stepping();
