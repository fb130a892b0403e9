/* The numbers that the plugin bakes into code and the runtime relies on. They are macros so that
 * the runtime's assembly can read them too.
 *
 * Changing anything here or in contract.hpp means changing the prefix, so that code and runtime
 * from different releases fail to link. */
#ifndef WEFT_ABI_LAYOUT_H
#define WEFT_ABI_LAYOUT_H

#ifdef __x86_64__
#include "weft/abi/x86_64.h"
#endif

/* NOLINTBEGIN(modernize-macro-to-enum) */

#define WEFT_ABI_SYMBOL(name) weft_v1_##name
#define WEFT_ABI_PREFIX "weft_v1_"

/* The reserve: the bytes that every segment keeps below its guard. The three parts are stacked in
 * this order in the worst case. */

/* A frame this small is checked by comparing the stack pointer itself with the guard. */
#define WEFT_ABI_SMALL_FRAME 128
/* The one frame that may go unchecked: a nosplit function, or a leaf. */
#define WEFT_ABI_UNCHECKED_FRAME 320
/* What growth, a gate or a checkpoint pushes before it leaves the segment. */
#define WEFT_ABI_TRANSITION_FRAME 96
#define WEFT_ABI_RESERVE \
  (WEFT_ABI_SMALL_FRAME + WEFT_ABI_UNCHECKED_FRAME + WEFT_ABI_TRANSITION_FRAME)

/* With this much room above the guard, a harmless foreign routine is called in place. */
#define WEFT_ABI_HARMLESS_ROOM 32768

/* The fields of the thread state that managed code touches, as offsets into it. */

/* A pointer to the goroutine's table of thread_local addresses, and its 64-bit length. */
#define WEFT_ABI_THREAD_LOCALS 0
#define WEFT_ABI_THREAD_LOCAL_COUNT 8
/* 32 bits: how many nosplit, nopreempt and no_preempt scopes are open. */
#define WEFT_ABI_THREAD_HOLDS 16
/* A byte: the goroutine may raise floating-point flags that a context switch does not save. */
#define WEFT_ABI_THREAD_STRAY_FLAGS 20
/* A byte: the goroutine has touched state of its OS thread since it last blocked. */
#define WEFT_ABI_THREAD_TIED 33
/* A byte: the monitor has acted on this thread, which must pass a checkpoint. */
#define WEFT_ABI_THREAD_ATTENTION 34
/* A byte: the goroutine should step aside as soon as it may. */
#define WEFT_ABI_THREAD_PREEMPTION_REQUESTED 35

/* NOLINTEND(modernize-macro-to-enum) */

#endif
