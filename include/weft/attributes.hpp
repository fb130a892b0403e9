// The plugin's attributes, as macros that are empty under tools that do not load it. C files may
// include this too.
//
//   WEFT_NOSPLIT void publish(node* next) { head = next; ++version; }
//   WEFT_PER_THREAD thread_local arena cache;
#pragma once

#if __has_attribute(nosplit)

/// No stack check, and no preemption until the function returns. Its frame must be small.
#define WEFT_NOSPLIT __attribute__((nosplit))
/// No preemption until the function returns. The stack may grow.
#define WEFT_NOPREEMPT __attribute__((nopreempt))
/// One thread_local for each OS thread, instead of one for each goroutine.
#define WEFT_PER_THREAD __attribute__((per_thread))

#else

#define WEFT_NOSPLIT
#define WEFT_NOPREEMPT
#define WEFT_PER_THREAD

#endif
