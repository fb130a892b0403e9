// A bad value in the environment gets a message that names the variable and what it accepts.
//
// RUN: %managed %s -o %t
// DEFINE: %{once-with} = %run --procs 1 --no-stress
//
// DEFINE: %{bad-procs} = %{once-with} --fatal 'WEFT_MAXPROCS.*(integer|number)' env
// RUN: %{bad-procs} WEFT_MAXPROCS=0 %t 1
// RUN: %{bad-procs} WEFT_MAXPROCS=-2 %t 1
// RUN: %{bad-procs} WEFT_MAXPROCS=many %t 1
// RUN: %{bad-procs} WEFT_MAXPROCS=2x %t 1
// RUN: %{bad-procs} WEFT_MAXPROCS=1.5 %t 1
// RUN: %{bad-procs} 'WEFT_MAXPROCS=1 2' %t 1
// RUN: %{bad-procs} WEFT_MAXPROCS=4294967297 %t 1
// RUN: %{bad-procs} WEFT_MAXPROCS=99999999999999999999999 %t 1
//
// RUN: %{once-with} --fatal 'WEFT_DEBUG.*asyncpreemptoff' env WEFT_DEBUG=unknown=1 %t 1
// DEFINE: %{bad-debug} = %{once-with} --fatal WEFT_DEBUG env
// RUN: %{bad-debug} WEFT_DEBUG=stress %t 1
// RUN: %{bad-debug} WEFT_DEBUG=stress=yes %t 1
// RUN: %{bad-debug} WEFT_DEBUG==1 %t 1
// RUN: %{bad-debug} WEFT_DEBUG=slice=-5 %t 1
// RUN: %{bad-debug} WEFT_DEBUG=slice=5ms %t 1
// RUN: %{bad-debug} WEFT_DEBUG=slice=99999999999999999999999 %t 1
// RUN: %{bad-debug} WEFT_DEBUG=stress=1,typo=1 %t 1
//
// White space is accepted, and an empty value is the same as none.
// RUN: %{once-with} env WEFT_MAXPROCS=37 %t 37
// RUN: %{once-with} env 'WEFT_MAXPROCS= 5 ' %t 5
// RUN: %{once-with} env 'WEFT_DEBUG= slice=500 , stress=0 ' %t 1
// RUN: %{once-with} env 'WEFT_DEBUG= ' %t 1
// RUN: %{once-with} env WEFT_MAXPROCS= WEFT_DEBUG= %t --one-cpu 1
// RUN: %{once-with} env 'WEFT_MAXPROCS= ' %t --one-cpu 1
//
// The default follows CPU affinity, and the variable overrides it.
// RUN: %{once-with} env -u WEFT_MAXPROCS %t --one-cpu 1
// RUN: %{once-with} env WEFT_MAXPROCS=3 %t --one-cpu 3

#include <sched.h>

#include <string>

#include "harness.hpp"

// usage: PROGRAM [--one-cpu] EXPECTED_PROCS
int main(int count, char** arguments) {
  REQUIRE(count >= 2);
  if (std::string_view(arguments[1]) == "--one-cpu") {
    // A container need not have CPU 0, so the program picks the CPU for taskset.
    const std::string cpu = std::to_string(sched_getcpu());
    REQUIRE(execlp("taskset", "taskset", "-c", cpu.c_str(), arguments[0], arguments[2], nullptr) ==
            0);
  }
  weft::run([] { require_preemption(); });
  REQUIRE(weft::max_procs() == std::stoi(arguments[1]));
}
