#pragma once

#include <cstdint>

#include "arch/arch.hpp"
#include "stack/thread_state.hpp"

namespace weft::detail {

/// Where a goroutine that is not running managed code stands: all that a walk of its stack needs.
struct position {
  /// Its innermost frame.
  cpu_frame frame;
  const segment* stack = nullptr;
  /// The part of its thread's system stack that holds foreign frames and gate records, apart from
  /// any below `frame`. Empty if it has no thread.
  std::uintptr_t system_begin = 0;
  std::uintptr_t system_end = 0;
  /// Foreign code is running below `frame`.
  bool behind_gate = false;

  /// Sets all but the frame.
  void describe(const thread_state& thread) {
    stack = thread.travelling.stack;
    system_begin = thread.system_top;
    system_end = thread.outermost_system_top + sizeof(gate_record);
    behind_gate = false;
  }

  /// Describes the function that this is inlined into, for as long as it has not returned.
  [[gnu::always_inline]] void capture(const thread_state& thread) {
    describe(thread);
    frame.known = register_set::preserved;
    frame.interrupted = false;
    frame.vectors = nullptr;
    weft_capture_frame(&frame);
  }
};

/// For a thread that is in foreign code.
inline position position_behind_gate(const thread_state& thread) {
  position where{frame_of_gate(*reinterpret_cast<const gate_record*>(thread.system_top))};
  where.describe(thread);
  where.behind_gate = true;
  return where;
}

}  // namespace weft::detail
