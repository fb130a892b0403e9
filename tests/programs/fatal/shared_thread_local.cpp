// A thread_local that both managed and foreign code use never silently becomes two variables.
//
// RUN: %once %foreign -fPIC -c %S/Inputs/foreign_variables.cpp -o %t.foreign.o
// RUN: %once %foreign -shared %t.foreign.o -o %t.foreign.so
//
// With WEFT_PER_THREAD, both see one variable.
// RUN: %managed -c %s -DDEFINED=WEFT_PER_THREAD -DINLINE=WEFT_PER_THREAD -o %t.o
// RUN: %managed %t.o %t.foreign.o -o %t && %run %t
// RUN: %managed %t.o %t.foreign.so -o %t && %run %t
//
// Without it, the link or the program must fail, and name the variable.
// DEFINE: %{refused} = sh %S/Inputs/link_or_run_fails.sh %t
// RUN: %managed -c %s -DDEFINED= -DINLINE=WEFT_PER_THREAD -o %t.o
// RUN: %{refused} defined_variable %managed %t.o %t.foreign.o
// RUN: %{refused} defined_variable %managed %t.o %t.foreign.so
// RUN: %managed -c %s -DDEFINED=WEFT_PER_THREAD -DINLINE= -o %t.o
// RUN: %{refused} inline_variable %managed %t.o %t.foreign.o
// RUN: %{refused} inline_variable %managed %t.foreign.o %t.o
// RUN: %{refused} inline_variable %managed %t.o %t.foreign.so

#include "harness.hpp"

DEFINED thread_local int defined_variable = 0;
INLINE inline thread_local int inline_variable = 0;
extern thread_local int foreign_variable;

int foreign_sum();

int main() {
  in_parallel(8, [](int index) {
    defined_variable = index + 1;
    inline_variable = 100;
    foreign_variable = 10'000;
    REQUIRE(foreign_sum() == 10'101 + index);
  });
}
