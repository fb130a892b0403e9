/* The checkpoint: the one place where a goroutine stops against its will. It saves every register,
 * on a segment that the thread keeps ready, and calls preempt/checkpoint.cpp. */

#include "arch/x86_64/macros.inc"

#define XSAVE_HEADER 512
/* x87, AVX and the three parts of AVX-512. */
#define RESET_COMPONENTS 0xe5

.section .rodata
  .p2align 6
/* An XSAVE area whose header says that everything is in its initial state. */
initial_state:
  .zero 24
  .long 0x1f80                            /* MXCSR */
  .zero 4096 - 28                         /* The CPU may touch the parts that it does not load. */
.text

/* Preserves everything but the flags. */
routine weft_checkpoint, WEFT_ABI_SYMBOL(checkpoint)
  open_frame
  pushq %r10
  load_thread %r10
  cmpq %fs:THREAD_SYSTEM_END(%r10), %rsp
  jbe 1f
  movq %fs:THREAD_CHECKPOINT_SEGMENT(%r10), %rsp
1:
  movq -8(%rbp), %r10
  pushq $0
  begin_stack_crossing
  call weft_save_and_serve
  close_frame
  ret
  end_stack_crossing
end_routine weft_checkpoint, WEFT_ABI_SYMBOL(checkpoint)

/* Entered in place of an interrupted instruction, with an interrupt frame at %rsp. */
routine weft_asynchronous_checkpoint
  .cfi_signal_frame
  .cfi_escape 0x0f, 3, 0x77, 24, 0x06     /* The frame's top is the %rsp saved at 24(%rsp). */
  .cfi_escape 0x10, 16, 2, 0x77, 0        /* The return address is at 0(%rsp). */
  cld
  pushq $1
  .cfi_escape 0x0f, 3, 0x77, 32, 0x06
  .cfi_escape 0x10, 16, 2, 0x77, 8
  call weft_save_and_serve
  addq $8, %rsp
  .cfi_escape 0x0f, 3, 0x77, 24, 0x06
  .cfi_escape 0x10, 16, 2, 0x77, 0
  iretq
end_routine weft_asynchronous_checkpoint

/* The word above the return address says whether a signal led here. */
routine weft_save_and_serve
  open_frame
  pushq %rax
  push_scratch_registers
  subq weft_extended_state_size(%rip), %rsp
  andq $-64, %rsp
  /* XSAVE writes only part of the header, and XRSTOR checks all of it. */
  .irp offset, 0, 8, 16, 24, 32, 40, 48, 56
    movq $0, XSAVE_HEADER + \offset(%rsp)
  .endr
  movl $-1, %eax
  movl $-1, %edx
  xsave64 (%rsp)
  /* Other code expects an empty x87 stack, and runs slowly beside dirty upper vector halves. */
  movl $RESET_COMPONENTS, %eax
  xorl %edx, %edx
  xrstor64 initial_state(%rip)

  /* The checkpoint segment becomes part of the goroutine's stack for the duration. */
  load_thread %r10
  cmpq %fs:THREAD_SYSTEM_END(%r10), %rsp
  jbe 1f
  movq %fs:THREAD_CHECKPOINT_SEGMENT(%r10), %rax
  movq %fs:THREAD_SEGMENT(%r10), %rcx
  movq %rcx, SEGMENT_PREVIOUS(%rax)
  use_segment %rax, %r10
1:
  movq 16(%rbp), %rdi
  call weft_serve_checkpoint
  landmark weft_checkpoint_return
  load_thread %r10
  cmpq %fs:THREAD_SYSTEM_END(%r10), %rsp
  jbe 2f
  movq %fs:THREAD_SEGMENT(%r10), %rax
  movq SEGMENT_PREVIOUS(%rax), %rax
  use_segment %rax, %r10
2:
  movl $-1, %eax
  movl $-1, %edx
  xrstor64 (%rsp)
  leaq -72(%rbp), %rsp
  pop_scratch_registers
  popq %rax
  close_frame
  ret
end_routine weft_save_and_serve

/* Fills in the address, the stack pointer and the preserved registers of the cpu_frame at %rdi. */
routine weft_capture_frame
  movq (%rsp), %rax
  movq %rax, (%rdi)
  leaq 8(%rsp), %rax
  movq %rax, FRAME_REGISTERS + 8 * 7(%rdi)
  movq %rbx, FRAME_REGISTERS + 8 * 3(%rdi)
  movq %rbp, FRAME_REGISTERS + 8 * 6(%rdi)
  .irp number, 12, 13, 14, 15
    movq %r\number, FRAME_REGISTERS + 8 * \number(%rdi)
  .endr
  ret
end_routine weft_capture_frame
