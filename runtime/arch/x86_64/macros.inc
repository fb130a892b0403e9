/* What the assembly files share. */

#include "arch/offsets.h"
#include "arch/x86_64/frame_offsets.h"
#include "weft/abi/layout.h"

#define GUARD %fs:WEFT_ABI_GUARD_OFFSET
#define THREAD_ATTENTION WEFT_ABI_THREAD_ATTENTION
#define THREAD_HOLDS WEFT_ABI_THREAD_HOLDS
#define POISON -1

.section .note.GNU-stack,"",@progbits
.text

/* Begins a routine. The runtime knows it as `name`; the plugin's code, if at all, as `exported`. */
.macro routine name, exported
  .p2align 4
  .globl \name
  .hidden \name
  .type \name,@function
\name:
  .ifnb \exported
    .globl \exported
    .type \exported,@function
\exported:
  .endif
  .cfi_startproc
.endm

.macro end_routine name, exported
  .cfi_endproc
  .size \name, . - \name
  .ifnb \exported
    .size \exported, . - \exported
  .endif
.endm

/* Names a return address that a walk of the stack must recognise; see frames.cpp. */
.macro landmark name
  .globl \name
  .hidden \name
\name:
.endm

/* Around a call whose frame may lie above its caller's, and the way back from it. gdb takes such a
 * frame for a corrupt stack unless the caller has this name, which a file can use only once. */
.macro begin_stack_crossing
  .type __morestack,@function
__morestack:
.endm

.macro end_stack_crossing
  .size __morestack, . - __morestack
.endm

/* An exception that passes this routine's frame makes the runtime undo the routine's work. */
.macro undone_by_unwinding
  .cfi_personality 0x1b, weft_personality
.endm

/* Puts the thread state's distance from %fs into a register. It is the same on every thread. */
.macro load_thread register
  movq WEFT_ABI_SYMBOL(thread)@GOTTPOFF(%rip), \register
.endm

/* Makes a frame that is found through %rbp, so that %rsp is free to change stack. `above` is the
 * distance from %rsp at this point to the top of the frame. */
.macro open_frame above=8
  pushq %rbp
  .cfi_def_cfa_offset \above + 8
  .cfi_offset %rbp, -(\above + 8)
  movq %rsp, %rbp
  .cfi_def_cfa_register %rbp
.endm

.macro close_frame above=8
  leave
  .cfi_def_cfa %rsp, \above
  .cfi_restore %rbp
.endm

/* Moves to the system stack unless already there. The thread's distance is in %r10. */
.macro enter_system_stack
  cmpq %fs:THREAD_SYSTEM_END(%r10), %rsp
  jbe .Lthere\@
  movq %fs:THREAD_SYSTEM_TOP(%r10), %rsp
.Lthere\@:
  andq $-16, %rsp
.endm

/* Makes `segment` the current one, and overwrites that register. A poison must not get lost on the
 * way: a thread that has lost its P relies on it. */
.macro use_segment segment, thread
  movq \segment, %fs:THREAD_SEGMENT(\thread)
  movq SEGMENT_LIMIT(\segment), \segment
  movq \segment, GUARD
  cmpb $0, %fs:THREAD_ATTENTION(\thread)
  je .Lcalm\@
  movq $POISON, GUARD
.Lcalm\@:
.endm

/* The registers that a C++ function may change, apart from %rax. */
.macro push_scratch_registers
  .irp register, %rdi, %rsi, %rdx, %rcx, %r8, %r9, %r10, %r11
    pushq \register
  .endr
.endm

.macro pop_scratch_registers
  .irp register, %r11, %r10, %r9, %r8, %rcx, %rdx, %rsi, %rdi
    popq \register
  .endr
.endm

/* Makes room below %rsp for `bytes` of stack arguments, which lie `offset` above %rbp, and copies
 * them. An argument is no more aligned than it is large, so keeping the address the same modulo
 * the largest power of two in `bytes` keeps every alignment. Needs up to twice `bytes`, plus 16.
 * Overwrites `bytes`, which is a positive multiple of 8, and `scratch`. */
.macro copy_arguments offset, bytes, scratch
  bsrq \bytes, \scratch
  pushq $0
  btsq \scratch, (%rsp)
  popq \scratch
  decq \scratch
  orq $15, \scratch                       /* The mask. */
  subq \bytes, %rsp
  pushq \scratch
  leaq 8 - \offset(%rsp), \scratch
  subq %rbp, \scratch
  andq (%rsp), \scratch                   /* How far above the right alignment that is. */
  addq $8, %rsp
  subq \scratch, %rsp
.Lcopy\@:
  movq \offset - 8(%rbp, \bytes), \scratch
  movq \scratch, -8(%rsp, \bytes)
  subq $8, \bytes
  jnz .Lcopy\@
.endm
