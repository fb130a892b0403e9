/* Running a function on the next stack segment. stack/growth.cpp has the design and the slow paths.
 *
 * These routines stand between a caller and a callee of any calling convention, so they change no
 * register but %r11, and the C++ that they call is built to use no vector register. */

#include "arch/x86_64/macros.inc"

/* The growth frame, relative to %rbp. The part at and above %rbp is the C++ growth_frame. */
#define COPY_OF_RETURN 8(%rbp)
#define FRAME_SIZE 16(%rbp)
#define ARGUMENT_BYTES 20(%rbp)
#define RETURN_ADDRESS 24(%rbp)
#define SAVED_RAX -8(%rbp)
#define SAVED_R10 -16(%rbp)
#define SAVED_BYTES 16
#define SIZES_AND_RETURN 24

/* Far enough up from the end of the system stack for the personality routine, and far below any
 * frame that is in use. */
#define UNWINDING_STACK 65536

/* Calls `function(%rbp, %rdi)` on the system stack, and keeps every register but %rax, its result. */
.macro call_slow_path function
  enter_system_stack
  push_scratch_registers
  movq %rdi, %rsi
  movq %rbp, %rdi
  call \function
  pop_scratch_registers
.endm

.macro push_small_frame_sizes
  pushq $WEFT_ABI_SMALL_FRAME
  .cfi_adjust_cfa_offset 8
  pushq $0
  .cfi_adjust_cfa_offset 8
.endm

.macro open_growth_frame
  open_frame SIZES_AND_RETURN
  pushq %rax
  pushq %r10
  /* The sizes came in a word each. */
  movl COPY_OF_RETURN, %r10d
  movl %r10d, ARGUMENT_BYTES
  movq RETURN_ADDRESS, %r10
  movq %r10, COPY_OF_RETURN
  load_thread %r10
.endm

.macro restore_scratch
  movq SAVED_RAX, %rax
  movq SAVED_R10, %r10
.endm

.macro close_growth_frame
  close_frame SIZES_AND_RETURN
  addq $16, %rsp
  .cfi_def_cfa_offset 8
.endm

.macro in_growth_frame
  .cfi_def_cfa %rbp, SIZES_AND_RETURN + 8
  .cfi_offset %rbp, -(SIZES_AND_RETURN + 8)
.endm

/* The runtime's inner functions also run on the system stack, where every check fails, and they
 * carry on past a poisoned guard. */
routine weft_grow_runtime, WEFT_ABI_SYMBOL(grow_runtime)
  push_small_frame_sizes
  .globl WEFT_ABI_SYMBOL(grow_runtime_sized)
  .type WEFT_ABI_SYMBOL(grow_runtime_sized),@function
WEFT_ABI_SYMBOL(grow_runtime_sized):
  open_growth_frame
  cmpq %fs:THREAD_SYSTEM_END(%r10), %rsp
  jbe .Lrun_in_place
  cmpq $POISON, GUARD
  je 1f
  movq %fs:THREAD_SEGMENT(%r10), %rax
  cmpq $0, SEGMENT_NEXT(%rax)
  je 1f
  cmpl $WEFT_ABI_SMALL_FRAME, FRAME_SIZE
  jne 1f
  cmpl $0, ARGUMENT_BYTES
  jne 1f
  movq SEGMENT_NEXT(%rax), %rax
  jmp .Lrun_on_segment
1:
  call_slow_path weft_choose_segment_for_runtime
  jmp .Lchosen
end_routine weft_grow_runtime, WEFT_ABI_SYMBOL(grow_runtime)

/* %r11 is the body to run. The sized entry has the two sizes above the return address. */
routine weft_grow, WEFT_ABI_SYMBOL(grow)
  undone_by_unwinding
  push_small_frame_sizes
  .globl weft_grow_sized, WEFT_ABI_SYMBOL(grow_sized)
  .hidden weft_grow_sized
  .type WEFT_ABI_SYMBOL(grow_sized),@function
weft_grow_sized:
WEFT_ABI_SYMBOL(grow_sized):
  open_growth_frame
  cmpq %fs:THREAD_SYSTEM_END(%r10), %rsp
  jbe .Lslow
  cmpq $POISON, GUARD
  je .Lslow
  movq %fs:THREAD_SEGMENT(%r10), %rax
  movq SEGMENT_NEXT(%rax), %rax
  testq %rax, %rax
  jz .Lslow
  /* The spare segment will do if it holds what stack/growth.cpp's room_for() asks. */
  movl ARGUMENT_BYTES, %r10d
  addl %r10d, %r10d
  addl FRAME_SIZE, %r10d
  jc .Lslow_with_thread
  addq SEGMENT_LIMIT(%rax), %r10
  cmpq %rax, %r10
  load_thread %r10
  ja .Lslow

.Lrun_on_segment:
  movq %rax, %rsp
  use_segment %rax, %r10
  movl ARGUMENT_BYTES, %r10d
  testq %r10, %r10
  jnz .Lcopy
.Lcall:
  restore_scratch
  begin_stack_crossing
  call *%r11
  .globl WEFT_ABI_SYMBOL(growth_return)
  .type WEFT_ABI_SYMBOL(growth_return),@function
WEFT_ABI_SYMBOL(growth_return):
  landmark weft_growth_return
  movq %rax, SAVED_RAX
  load_thread %r11
  movq %fs:THREAD_SEGMENT(%r11), %rax
  cmpq $0, SEGMENT_OUTER_SYSTEM_TOP(%rax)
  jne .Lend_callback
  movq SEGMENT_PREVIOUS(%rax), %rax
  use_segment %rax, %r11
.Lreturn:
  movq SAVED_RAX, %rax
  close_growth_frame
  ret
  end_stack_crossing

  in_growth_frame
.Lcopy:
  copy_arguments WEFT_ABI_GROWTH_ARGUMENTS, %r10, %rax
  jmp .Lcall

.Lend_callback:
  leaq -SAVED_BYTES(%rbp), %rsp
  movq %r10, SAVED_R10
  movq %r11, %r10
  call_slow_path weft_end_callback
  movq SAVED_R10, %r10
  jmp .Lreturn

.Lslow_with_thread:
  load_thread %r10
.Lslow:
  cmpq %fs:THREAD_SYSTEM_END(%r10), %rsp
  jbe 1f
  cmpb $0, %fs:THREAD_ATTENTION(%r10)
  je 1f
  call weft_checkpoint
  landmark weft_stack_check_return
1:
  call_slow_path weft_choose_segment
.Lchosen:
  testq %rax, %rax
  jnz .Lrun_on_segment
  /* There is room after all. No frame is left behind, so a chain of tail calls stays flat. */
.Lrun_in_place:
  restore_scratch
  close_growth_frame
  jmp *%r11
end_routine weft_grow, WEFT_ABI_SYMBOL(grow)

routine weft_resynchronize, WEFT_ABI_SYMBOL(resynchronize)
  load_thread %r11
  cmpb $MODE_MANAGED, %fs:THREAD_MODE(%r11)
  jne 3f
  movq %fs:THREAD_SEGMENT(%r11), %r11
  testq %r11, %r11
  jz 2f
  cmpq %r11, %rsp
  jae 1f
  cmpq SEGMENT_LIMIT(%r11), %rsp
  jb 1f
2:
  ret
3:
  cmpq %fs:THREAD_SYSTEM_END(%r11), %rsp
  jbe 1f
  /* A longjmp has left foreign code. A stop may be reading the frames that it has abandoned, so
   * nothing is pushed until that is over. */
  movb $MODE_MANAGED, %fs:THREAD_MODE(%r11)
4:
  cmpb $0, %fs:THREAD_FROZEN(%r11)
  je 1f
  pause
  jmp 4b
1:
  open_frame
  pushq %rax
  pushq %r10
  load_thread %r10
  call_slow_path weft_return_to_frame
  restore_scratch
  close_frame
  ret
end_routine weft_resynchronize, WEFT_ABI_SYMBOL(resynchronize)

routine weft_extend_stack, WEFT_ABI_SYMBOL(extend_stack)
  open_frame
  load_thread %r10
  call_slow_path weft_choose_stack_pointer
  testq %rax, %rax
  jnz 1f
  leaq 16(%rbp), %rax
1:
  close_frame
  ret
end_routine weft_extend_stack, WEFT_ABI_SYMBOL(extend_stack)

/* The unwinder may be running on a segment that is about to be given up, and still needs the
 * foreign frames that it has passed, so the usual top of the system stack will not do. */
routine weft_personality, WEFT_ABI_SYMBOL(personality)
  open_frame
  load_thread %r10
  cmpq %fs:THREAD_SYSTEM_END(%r10), %rsp
  jbe 1f
  movq %fs:THREAD_SYSTEM_BEGIN(%r10), %rsp
  addq $UNWINDING_STACK, %rsp
1:
  call weft_unwind_frame
  close_frame
  ret
end_routine weft_personality, WEFT_ABI_SYMBOL(personality)

/* Boost's switch ends with a jump, not a return. A call to it would leave the CPU's stack of return
 * addresses one too deep, and every return after the switch would be mispredicted. */
routine weft_jump_to_context
  leaq 1f(%rip), %rax
  pushq %rax
  .cfi_adjust_cfa_offset 8
  jmp jump_fcontext
  .cfi_adjust_cfa_offset -8
  nop                                     /* An unwinder looks one byte before a return address. */
1:
  ret
end_routine weft_jump_to_context

routine weft_goroutine_entry
  .cfi_personality 0x1b, weft_escape_personality
  .cfi_undefined %rip
  xorl %ebp, %ebp
  andq $-16, %rsp
  call weft_goroutine_main
  landmark weft_goroutine_return
  ud2
end_routine weft_goroutine_entry

routine weft_escape_personality
  leaq weft_report_escape(%rip), %r11
  jmp weft_runtime_gate
end_routine weft_escape_personality
