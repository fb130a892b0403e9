// What belongs to the OS thread is asked for again after every call; what belongs to the goroutine
// is looked up once.
//
// RUN: %ir -O2 -I%include -isystem %S/Inputs %s | FileCheck %s

#include <pthread.h>
#include <system_variable.h>

#include <cerrno>
#include <weft/attributes.hpp>

extern "C" {

void block();

thread_local int own;
WEFT_PER_THREAD thread_local int threads;

// CHECK-LABEL: define {{.*}} @per_goroutine(
// CHECK: @weft_v1_local_address(ptr @own.weft_local)
// CHECK: @block()
// CHECK-NOT: @weft_v1_local_address
// CHECK: ret void
void per_goroutine() {
  ++own;
  block();
  ++own;
}

// CHECK-LABEL: define {{.*}} @per_thread(
// CHECK: store volatile i8 1, ptr addrspace(257)
// CHECK: @threads.weft_address()
// CHECK: @block()
// CHECK: store volatile i8 1, ptr addrspace(257)
// CHECK: @threads.weft_address()
void per_thread() {
  ++threads;
  block();
  ++threads;
}

// CHECK-LABEL: define {{.*}} @from_system_header(
// CHECK-NOT: weft_local
// CHECK: .weft_address()
// CHECK: .weft_address()
// CHECK-NOT: weft_local
// CHECK: ret i32
int from_system_header() { return ++system_counter + ++system_local<int>(); }

// CHECK-LABEL: define {{.*}} @library_state(
// CHECK: @__errno_location()
// CHECK: @pthread_self()
// CHECK: @block()
// CHECK: @__errno_location()
// CHECK: @pthread_self()
bool library_state() {
  errno = 0;
  const pthread_t before = pthread_self();
  block();
  errno = 1;
  return before == pthread_self();
}
}
