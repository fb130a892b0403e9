/* The offsets that the assembly needs beyond those of the plugin. stack/offsets.cpp asserts each.
 */
#ifndef WEFT_RUNTIME_OFFSETS_H
#define WEFT_RUNTIME_OFFSETS_H

/* NOLINTBEGIN(modernize-macro-to-enum) */

#define THREAD_SEGMENT 24
#define THREAD_MODE 32
#define THREAD_SYSTEM_BEGIN 40
#define THREAD_SYSTEM_END 48
#define THREAD_SYSTEM_TOP 56
#define THREAD_CHECKPOINT_SEGMENT 64
#define THREAD_FROZEN 72
#define THREAD_ALARM_SET 73

#define SEGMENT_PREVIOUS 0
#define SEGMENT_NEXT 8
#define SEGMENT_LIMIT 16
#define SEGMENT_OUTER_SYSTEM_TOP 24

#define MODE_MANAGED 0
#define MODE_FOREIGN 1

/* NOLINTEND(modernize-macro-to-enum) */

#endif
