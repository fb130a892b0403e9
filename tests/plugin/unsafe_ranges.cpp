// Inline assembly is unsafe only if it has an inside.
//
// RUN: %clangxx -fplugin=%plugin -O2 -c %s -o %t.o
// RUN: %weft-maps %t.o --json | FileCheck %s

extern "C" {

// CHECK: "name": "one_instruction"
// CHECK-NOT: inline assembly
void one_instruction(int* word) {
  asm volatile("pause");
  asm volatile("lock; incl %0" : "+m"(*word));
  asm volatile("" : : : "memory");
}

// CHECK: "name": "several_instructions"
// CHECK: "reason": "stack check"
// CHECK: "reason": "inline assembly"
// CHECK: "reason": "stack check"
void several_instructions() { asm volatile("nop\n\tnop"); }
}
