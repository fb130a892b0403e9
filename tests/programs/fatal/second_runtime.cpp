// Two copies of the runtime would share one guard word and one signal, so the second is refused.
//
// RUN: %managed %s -o %t
// RUN: %managed -fPIC -c %inputs/uses_weft.cpp -o %t.o
// RUN: %foreign -shared %t.o %libdir/libweft.a -Wl,--exclude-libs,ALL -o %t.private.so
// RUN: %run --fatal '(second|two|another) cop' %t %t.private.so
//
// The control: a library that links the shared runtime uses the program's copy.
// RUN: %managed -shared %t.o -o %t.shared.so
// RUN: %run %t %t.shared.so

#include "harness.hpp"
#include "loaded_library.hpp"

int main(int count, char** arguments) {
  REQUIRE(count == 2);
  weft::run([&] {
    const loaded_library library(arguments[1]);
    library.find<void()>("run_goroutines")();
    REQUIRE(library.find<unsigned long()>("current_goroutine")() == weft::goroutine_id());
  });
}
