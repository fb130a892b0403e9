// The child of a running runtime has no scheduler, so Weft calls there fail with a message.
//
// RUN: %managed %s -o %t
// DEFINE: %{refused} = %run --fatal fork %t
// RUN: %{refused} run
// RUN: %{refused} go
// RUN: %{refused} go-in-goroutine
// RUN: %{refused} sleep-in-goroutine
// RUN: %{refused} recv-in-goroutine
//
// A child that makes no such call ends with its goroutine, as it would with its thread.
// RUN: %run %t return-in-goroutine

#include <sys/wait.h>

#include "harness.hpp"

namespace {

// The parent fails if, and only if, the child does.
template <void (*call)()>
void in_child() {
  weft::run([] { require_preemption(); });
  const pid_t child = fork();
  if (child == 0) {
    call();
    return;
  }
  int status = 0;
  REQUIRE(waitpid(child, &status, 0) == child);
  _exit(status == 0 ? 0 : 1);
}

void nothing() {}
void start() {
  weft::go(nothing);
  _exit(0);
}
void nap() {
  weft::sleep_for(1ms);
  _exit(0);
}
void receive() { REQUIRE(!weft::chan<int>().recv()); }

}  // namespace

int main(int, char** arguments) {
  return run_scenario(arguments, {{"run", in_child<in_goroutine<nothing>>},
                                  {"go", in_child<start>},
                                  {"go-in-goroutine", in_goroutine<in_child<start>>},
                                  {"sleep-in-goroutine", in_goroutine<in_child<nap>>},
                                  {"recv-in-goroutine", in_goroutine<in_child<receive>>},
                                  {"return-in-goroutine", in_goroutine<in_child<nothing>>}});
}
