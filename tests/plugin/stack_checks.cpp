// Which functions check the stack, and for how much.
//
// RUN: %assembly -O2 %s | FileCheck %s
// RUN: %assembly -O0 %s | FileCheck %s --check-prefix=EVERY
// RUN: %assembly -O1 %s | FileCheck %s --check-prefix=EVERY
// RUN: %assembly -O3 %s | FileCheck %s --check-prefix=EVERY
// RUN: %assembly -Os -g %s | FileCheck %s --check-prefix=EVERY
// RUN: %assembly -O2 -fcf-protection %s | FileCheck %s --check-prefix=BRANCH

extern "C" {

void use(volatile char*);

// EVERY-LABEL: small_frame:
// EVERY: cmpq %fs:112, %rsp
// EVERY: jbe
// BRANCH-LABEL: small_frame:
// BRANCH: endbr64
// BRANCH-NEXT: .Ltmp
// BRANCH-NEXT: cmpq %fs:112, %rsp
// CHECK-LABEL: small_frame:
// CHECK: cmpq %fs:112, %rsp
// CHECK: jbe [[SLOW:.LBB.*]]
// CHECK-NEXT: [[BODY:.Lweft_body[0-9]+]]:
// CHECK: [[SLOW]]:
// CHECK: leaq [[BODY]](%rip), %r11
// CHECK-NEXT: jmpq *weft_v1_grow@GOTPCREL(%rip)
// CHECK: nopl .Lweft_map
void small_frame() {
  volatile char bytes[16];
  use(bytes);
}

// 4096 bytes, 8 of padding and the return address, less the 128 that the reserve covers.
// CHECK-LABEL: large_frame:
// CHECK: cmpq %fs:0, %rsp
// CHECK-NEXT: leaq -3984(%rsp), %r11
// CHECK-NEXT: cmpq %fs:112, %r11
// CHECK: pushq $4112
// CHECK: pushq $0
// CHECK: jmpq *weft_v1_grow_sized@GOTPCREL(%rip)
void large_frame() {
  volatile char bytes[4096];
  use(bytes);
}

// The frame's own size says 120, because the rest is in the red zone.
// CHECK-LABEL: red_zone:
// CHECK: subq ${{[0-9]+}}, %rsp
// CHECK: pushq $256
char red_zone(int index) {
  volatile char bytes[240];
  bytes[index] = 1;
  return bytes[0];
}

// CHECK-LABEL: stack_arguments:
// CHECK: cmpq %fs:112, %rsp
// CHECK: pushq $8
// CHECK: pushq $16
long stack_arguments(long, long, long, long, long, long, long seventh, long eighth) {
  return seventh + eighth;
}

// The back edge must not run the check again.
// CHECK-LABEL: entry_is_a_loop:
// CHECK: cmpq %fs:112, %rsp
// CHECK: [[LOOP:.LBB[0-9_]+]]:
// CHECK-NOT: %fs:112
// CHECK: jmp [[LOOP]]
void entry_is_a_loop(volatile int* counter) {
  for (;;) *counter = 1;
}

// The forward-progress rule would let this return.
// CHECK-LABEL: endless:
// CHECK-NOT: retq
// CHECK: [[SPIN:.LBB[0-9_]+]]:
// CHECK: jmp [[SPIN]]
int total;
void endless() {
  for (;;) ++total;
}
}
