// Holds the types to the offsets that the assembly uses.

#include "arch/offsets.h"

#include <cstddef>

#include "stack/segment.hpp"
#include "stack/thread_state.hpp"

namespace weft::detail {

static_assert(offsetof(thread_state, travelling.stack) == THREAD_SEGMENT);
static_assert(offsetof(thread_state, mode) == THREAD_MODE);
static_assert(offsetof(thread_state, tied) == THREAD_MODE + 1, "the gate sets both at once");
static_assert(offsetof(thread_state, system_stack_begin) == THREAD_SYSTEM_BEGIN);
static_assert(offsetof(thread_state, system_stack_end) == THREAD_SYSTEM_END);
static_assert(offsetof(thread_state, system_top) == THREAD_SYSTEM_TOP);
static_assert(offsetof(thread_state, checkpoint_segment) == THREAD_CHECKPOINT_SEGMENT);
static_assert(offsetof(thread_state, frozen) == THREAD_FROZEN);
static_assert(offsetof(thread_state, alarm_set) == THREAD_ALARM_SET);
static_assert(offsetof(segment, previous) == SEGMENT_PREVIOUS);
static_assert(offsetof(segment, next) == SEGMENT_NEXT);
static_assert(offsetof(segment, limit) == SEGMENT_LIMIT);
static_assert(offsetof(segment, outer_system_top) == SEGMENT_OUTER_SYSTEM_TOP);
static_assert(static_cast<int>(thread_mode::managed) == MODE_MANAGED);
static_assert(static_cast<int>(thread_mode::foreign) == MODE_FOREIGN);

}  // namespace weft::detail
