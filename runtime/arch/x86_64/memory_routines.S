/* The runtime copies structures in signal handlers, where a sanitizer's stand-in for memcpy must not
 * be entered. So its own calls, which the compiler makes up, go to libc by a name that no sanitizer
 * takes over. In C++ the compiler would turn that back into memcpy. */

#include "arch/x86_64/macros.inc"

.irp name, memcpy, memmove, memset
  routine __wrap_\name
    movq $-1, %rcx                        /* The size of the destination. */
    jmp *__\name\()_chk@GOTPCREL(%rip)
  end_routine __wrap_\name
.endr
