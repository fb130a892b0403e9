/* Calls from managed code to foreign code, which has no stack checks and so runs on the OS thread's
 * own stack. The target is in %r11 and its arguments are in place.
 *
 * Every system stack lies below every segment (stack/address_space.hpp). So a gate need not touch
 * the guard: any managed function that the foreign code calls fails its check, and stack/growth.cpp
 * takes it from there. On a plain thread the system stack "ends" at the top of memory, and a gate
 * is just a jump. */

#include "arch/x86_64/macros.inc"

#define END_BRANCH 0xfa1e0ff3

/* Goes to `label` if the target is managed. The stub of a plain call has made the first test. */
.macro if_managed label, first_word_tested=0
  .if !\first_word_tested
    cmpl $WEFT_ABI_MANAGED_MARKER, (%r11)
    je \label
  .endif
  cmpl $END_BRANCH, (%r11)
  jne .Lforeign\@
  cmpl $WEFT_ABI_MANAGED_MARKER, 4(%r11)
  je \label
.Lforeign\@:
.endm

.macro if_on_system_stack label, thread
  load_thread \thread
  cmpq %fs:THREAD_SYSTEM_END(\thread), %rsp
  jbe \label
.endm

/* Moves to the system stack, and fills in the gate_record above it, from which a stop can walk the
 * goroutine's frames while the foreign code runs. */
.macro record_call thread
  movq %fs:THREAD_SYSTEM_TOP(\thread), %rsp
  movq %rbp, (%rsp)
  store_registers RECORD_PRESERVED, %rbx, %r12, %r13, %r14, %r15
  store_registers RECORD_ARGUMENTS, %rdi, %rsi, %rdx, %rcx, %r8, %r9
.endm

.macro store_registers offset, first, rest:vararg
  movq \first, \offset(%rsp)
  .ifnb \rest
    store_registers (\offset + 8), \rest
  .endif
.endm

/* The thread's half of the handshake in sched/requests.cpp: publish the mode, then look. */
.macro become_foreign thread, answer
  movw $(MODE_FOREIGN | 1 << 8), %fs:THREAD_MODE(\thread)   /* And tied. */
  cmpb $0, %fs:THREAD_ATTENTION(\thread)
  jne \answer
  cmpb $0, %fs:THREAD_ALARM_SET(\thread)
  jne \answer
.endm

/* Returns from a gate. `top` is where the system stack began: if the thread now thinks otherwise,
 * a longjmp has abandoned a callback. */
.macro become_managed_and_return top
  load_thread %r11
  cmpq %fs:THREAD_SYSTEM_TOP(%r11), \top
  .cfi_remember_state
  close_frame
  jne weft_resynchronize
  movb $MODE_MANAGED, %fs:THREAD_MODE(%r11)
  cmpb $0, %fs:THREAD_ATTENTION(%r11)
  jne weft_checkpoint
  ret
  .cfi_restore_state
.endm

routine weft_jump_to_target
  jmp *%r11
end_routine weft_jump_to_target

routine weft_gate, WEFT_ABI_SYMBOL(gate)
  undone_by_unwinding
  if_managed weft_jump_to_target, 1
  if_on_system_stack weft_jump_to_target, %r10
  open_frame
  record_call %r10
  become_foreign %r10, 2f
1:
  call *%r11
  landmark weft_gate_return
  become_managed_and_return %rsp
2:
  movq %rbp, %rsp
  call weft_checkpoint
  movq %fs:THREAD_SYSTEM_TOP(%r10), %rsp
  jmp 1b
end_routine weft_gate, WEFT_ABI_SYMBOL(gate)

/* %r10 is the size of the stack arguments. */
routine weft_gate_sized, WEFT_ABI_SYMBOL(gate_sized)
  undone_by_unwinding
  if_managed weft_jump_to_target, 1
  open_frame
  pushq %rax
  if_on_system_stack 3f, %rax
  pushq %fs:THREAD_SYSTEM_TOP(%rax)
  record_call %rax
  become_foreign %rax, 2f
1:
  copy_arguments 16, %r10, %rax
  movq -8(%rbp), %rax
  call *%r11
  movq -16(%rbp), %r10
  become_managed_and_return %r10
2:
  leaq -16(%rbp), %rsp
  call weft_checkpoint
  movq (%rsp), %rsp
  jmp 1b
3:
  popq %rax
  close_frame
  jmp *%r11
end_routine weft_gate_sized, WEFT_ABI_SYMBOL(gate_sized)

/* Changes stack and no more. Should the routine run long, the signal handler deals with it. */
routine weft_light_gate, WEFT_ABI_SYMBOL(light_gate)
  undone_by_unwinding
  /* As if_managed, laid out so that the usual case takes no jump. */
  cmpl $WEFT_ABI_MANAGED_MARKER, (%r11)
  je weft_jump_to_target
  cmpl $END_BRANCH, (%r11)
  je 4f
3:
  if_on_system_stack weft_jump_to_target, %r10
  .cfi_remember_state
  open_frame
  cmpb $0, %fs:THREAD_ATTENTION(%r10)
  jne 2f
1:
  movq %fs:THREAD_SYSTEM_TOP(%r10), %rsp
  call *%r11
  landmark weft_light_gate_return
  .cfi_remember_state
  close_frame
  ret
  .cfi_restore_state
2:
  call weft_checkpoint
  jmp 1b
  .cfi_restore_state
4:
  if_managed weft_jump_to_target, 1
  jmp 3b
end_routine weft_light_gate, WEFT_ABI_SYMBOL(light_gate)

/* The hold tells the signal handler that the foreign code it sees has the runtime's state above it.
 * That is so on the system stack too, where a checkpoint may be in the middle of using the P. */
routine weft_runtime_gate, WEFT_ABI_SYMBOL(runtime_gate)
  open_frame
  load_thread %r10
  incl %fs:THREAD_HOLDS(%r10)
  enter_system_stack
  call *%r11
  load_thread %r11
  decl %fs:THREAD_HOLDS(%r11)
  close_frame
  ret
end_routine weft_runtime_gate, WEFT_ABI_SYMBOL(runtime_gate)

routine weft_call_on_system_stack
  movq %rdx, %r11
  jmp weft_runtime_gate
end_routine weft_call_on_system_stack

/* A managed target may be unchecked too, so this makes the check on its behalf. */
routine weft_call_from_unchecked, WEFT_ABI_SYMBOL(call_from_unchecked)
  if_managed 1f
  testq %r10, %r10
  jz weft_gate
  jmp weft_gate_sized
1:
  cmpq GUARD, %rsp
  ja weft_jump_to_target
  pushq $WEFT_ABI_SMALL_FRAME
  .cfi_adjust_cfa_offset 8
  pushq %r10
  .cfi_adjust_cfa_offset 8
  jmp weft_grow_sized
end_routine weft_call_from_unchecked, WEFT_ABI_SYMBOL(call_from_unchecked)
