.include "record.inc"

# 17 bytes: a check, a call and the trailer.
.globl main
begin_function main
  cmp %rax, %rsp
  nop
  call _ZN4demo4spinEi
  ret
end_function main, STACK_CHECK, 200, 0, 3, 3

# 10 bytes, with a private name beside the public one.
.weak _ZN4demo4spinEi
.hidden _ZN4demo4spinEi
begin_function _ZN4demo4spinEi.weft
begin_function _ZN4demo4spinEi
1:
  jmp 1b
  ret
end_function _ZN4demo4spinEi, NOSPLIT, 8, 0, 10, 0

# 11 bytes. It is local, so its record is relocated against the section.
.section .text.local, "ax", @progbits
  int3
begin_function local
  nop
  pause
  ret
end_function local, DYNAMIC_FRAME, 24, 1, 2, 4
