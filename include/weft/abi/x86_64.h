/* The numbers that the two CPU seams, clang-plugin/target and runtime/arch, share on x86-64. */
#ifndef WEFT_ABI_X86_64_H
#define WEFT_ABI_X86_64_H

/* NOLINTBEGIN(modernize-macro-to-enum) */

/* The guard word's offset from the thread pointer. glibc keeps it for segmented stacks. */
#define WEFT_ABI_GUARD_OFFSET 0x70
/* The first four bytes of `cmp %fs:OFFSET, %rsp`. A managed function that another file can reach
 * begins with them, after its `endbr64` if it has one. */
#define WEFT_ABI_MANAGED_MARKER 0x243b4864
/* A function ends with `nopl RECORD(%rip)`: these three bytes and a 32-bit distance. */
#define WEFT_ABI_TRAILER_OPCODE 0x0f, 0x1f, 0x05
/* The distance from a growth frame's frame pointer to the caller's own stack arguments. */
#define WEFT_ABI_GROWTH_ARGUMENTS 32

/* The DWARF numbers of the pointer table's first general registers: rax, rdx, rcx, rsi, rdi, r8,
 * r9, r10; rbx, rbp, r12 to r15; r11, rsp. */
#define WEFT_ABI_GENERAL_REGISTERS 0, 1, 2, 4, 5, 8, 9, 10, 3, 6, 12, 13, 14, 15, 11, 7
/* The columns of an unwind table: 16 general registers, the return address, 16 vector registers. */
#define WEFT_ABI_UNWIND_COLUMNS 33

/* NOLINTEND(modernize-macro-to-enum) */

#endif
