// Every call that may reach foreign code goes through a stub, at every level.
//
// RUN: %assembly -O2 %s | FileCheck %s --check-prefixes=CHECK,STUB
// RUN: %assembly -O0 %s | FileCheck %s --check-prefixes=CHECK,STUB
// RUN: %assembly -O2 -fno-plt -fno-pic %s | FileCheck %s
// RUN: %assembly -O2 -fPIC %s | FileCheck %s --check-prefix=SHARED

#include <csetjmp>

#define NOT_LAST asm volatile("")

struct large {
  char bytes[1000];
};

struct destructible {
  ~destructible();
};

extern "C" {

void elsewhere();
void by_value(large);
[[gnu::noinline]] void here() { NOT_LAST; }
[[gnu::noinline, gnu::weak]] void replaceable() { NOT_LAST; }
[[gnu::noinline]] inline void everywhere() { NOT_LAST; }

// CHECK-LABEL: direct_calls:
// CHECK: callq here{{$}}
// CHECK: callq elsewhere.weft_call
// CHECK: callq replaceable.weft_call
// CHECK: callq everywhere.weft{{$}}
// SHARED-LABEL: direct_calls:
// SHARED: callq here.weft_call
// SHARED: callq everywhere.weft{{$}}
void direct_calls() {
  here();
  elsewhere();
  replaceable();
  everywhere();
  NOT_LAST;
}

// CHECK-LABEL: indirect_call:
// CHECK: %r11
// CHECK: leaq indirect.weft_pointer_call(%rip), %r10
// CHECK-NEXT: cmpl $607864932, (%r11)
// CHECK-NEXT: cmoveq %r11, %r10
// CHECK: callq *%r10
void indirect_call(void (*target)()) {
  target();
  NOT_LAST;
}

// CHECK-LABEL: tail_call:
// CHECK: jmp indirect.weft_pointer_call
void tail_call(void (*target)(void*)) {
  using self = void (*)(void (*)(void*));
  [[clang::musttail]] return reinterpret_cast<self>(target)(target);
}

// CHECK-LABEL: stack_arguments:
// CHECK: callq by_value.weft_call.1000
void stack_arguments(const large* value) {
  by_value(*value);
  NOT_LAST;
}

// CHECK-LABEL: invented_by_the_back_end:
// CHECK-DAG: callq memcpy.weft_harmless
// CHECK-DAG: callq __udivti3.weft_harmless
// CHECK-DAG: callq _Unwind_Resume.weft_light_call
void invented_by_the_back_end(large* to, const large* from, __uint128_t* number) {
  const destructible cleaned_up;
  *to = *from;
  number[0] /= number[1];
  elsewhere();
}

// CHECK-LABEL: returns_twice:
// CHECK: callq _setjmp.weft_jump
// CHECK: callq weft_v1_resynchronize.weft_jump
int returns_twice(std::jmp_buf target) {
  if (setjmp(target) != 0) return 1;  // NOLINT(modernize-avoid-setjmp-longjmp)
  elsewhere();
  return 0;
}

// CHECK-LABEL: from_nosplit:
// CHECK: callq here.weft_unchecked_call
#if __has_attribute(nosplit)
[[nosplit]] void from_nosplit() { here(); }
#endif

// CHECK-LABEL: raw_system_call:
// CHECK: callq raw_system_call.weft_assembly.weft_call
long raw_system_call(long number) {
  asm volatile("syscall" : "+a"(number) : : "rcx", "r11", "memory");
  return number;
}
}

// STUB: elsewhere.weft_call:
// STUB: movq elsewhere@GOTPCREL(%rip), %r11
// STUB-NEXT: cmpl $607864932, (%r11)
// STUB-NEXT: jne
// STUB-NEXT: jmpq *elsewhere@GOTPCREL(%rip)
// STUB: jmpq *weft_v1_gate@GOTPCREL(%rip)
