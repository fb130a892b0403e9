// A crash gives the culprit's backtrace and the dump, and then ends the process as it would have.
//
// RUN: %managed %s -o %t
// DEFINE: %{check} = FileCheck %s --implicit-check-not='weft: SIG' --check-prefixes
// RUN: %end SIGSEGV %t fault | %{check}=FAULT,OTHERS
// RUN: env WEFT_DEBUG=stress=1 %end SIGSEGV %t fault | %{check}=FAULT,OTHERS
// RUN: %end SIGSEGV %t wild-call | %{check}=WILD,OTHERS
// RUN: %end SIGSEGV %t wild-callback | %{check}=FOREIGN,OTHERS
// RUN: %end SIGABRT %t in-malloc | %{check}=MALLOC,OTHERS
// RUN: %end SIGABRT %t exception | %{check}=ESCAPE,OTHERS,WHAT
// RUN: %end SIGABRT %t overflow | %{check}=OVERFLOW,OTHERS
// RUN: %end SIGSEGV %t plain-thread | %{check}=PLAIN
// RUN: env WEFT_MAXPROCS=3 %end SIGSEGV %t frozen | %{check}=FROZEN
// RUN: env WEFT_MAXPROCS=3 %end SIGSEGV %t together | %{check}=TOGETHER
// RUN: %end SIGSEGV %t wrecked-stack | %{check}=WRECKED,OTHERS
//
// RUN: %end SIGSEGV %t handler-resets | %{check}=HANDLER,FAULT,OTHERS
// RUN: %end 42 %t handler-exits | %{check}=HANDLER,FAULT,OTHERS
// RUN: %end SIGABRT %t handler-of-abort | %{check}=HANDLER,ABORT,OTHERS
// RUN: %end 0 %t handler-recovers | count 0

#include <alloca.h>

#include <csetjmp>
#include <csignal>
#include <cstdlib>
#include <cstring>
#include <stdexcept>
#include <thread>

#include "Inputs/crowd.hpp"

namespace {

// HANDLER:    the program's handler
// FAULT:      weft: SIGSEGV: Segmentation fault at address 0x18
// FAULT-NEXT: goroutine {{[0-9]+}} (culprit) was here:
// FAULT-NEXT:   #0 {{.*}}fault() at {{.*}}crash.cpp:[[#@LINE+1]]
[[gnu::noinline]] void fault() { *reinterpret_cast<volatile int*>(0x18) = 1; }

// WILD:      weft: SIGSEGV: Segmentation fault at address 0x0
// WILD:        #0 {{.*}}wild_call() at {{.*}}crash.cpp:[[#@LINE+3]]
[[gnu::noinline]] void wild_call() {
  void (*volatile nowhere)() = nullptr;
  nowhere();
  REQUIRE(!"the call came back");
}

// FOREIGN: weft: SIGSEGV: Segmentation fault at address 0x0
// FOREIGN:   #0 0 ?
// FOREIGN:   wild_callback() at {{.*}}crash.cpp:[[#@LINE+4]]
[[gnu::noinline]] void wild_callback() {
  int (*volatile nowhere)(const void*, const void*) = nullptr;
  int numbers[2] = {};
  std::qsort(numbers, 2, sizeof(int), nowhere);
}

// glibc finds this out while it holds the arena's lock.
// MALLOC: weft: SIGABRT: Aborted
// MALLOC:   free_twice() at {{.*}}crash.cpp:[[#@LINE+5]]
[[gnu::noinline]] void free_twice() {
  void* volatile block = std::malloc(5000);
  escape(std::malloc(5000));
  std::free(block);
  std::free(block);
  REQUIRE(!"free did not notice");
}

// ESCAPE:      weft: an exception escaped a goroutine
// ESCAPE-NEXT: goroutine {{[0-9]+}} (culprit) was here:
// ESCAPE:        let_escape() at {{.*}}crash.cpp:[[#@LINE+1]]
[[gnu::noinline]] void let_escape() { throw std::runtime_error("the disk is on fire"); }

// OVERFLOW: weft: stack overflow
// OVERFLOW:   overflow() at {{.*}}crash.cpp
[[gnu::noinline]] void overflow() {
  long size = 1L << 31;
  escape(&size);
  escape(alloca(size));
}

// The unwinder faults too, and the report goes on.
// WRECKED: weft: SIGSEGV
// WRECKED:   #0 {{.*}}wreck_stack()
[[gnu::noinline]] void wreck_stack() {
  auto* frame = static_cast<volatile long*>(__builtin_frame_address(0));
  frame[1] = 0x4141;
  *reinterpret_cast<volatile int*>(0x18) = 1;
}

// ABORT:  weft: SIGABRT: Aborted
// OTHERS: {{^}}101 other goroutines
// OTHERS: 100 goroutines waiting
// OTHERS:   wait_for_work{{.*}} at {{.*}}crowd.hpp:12
// OTHERS: 1 goroutine in foreign code: {{[0-9]+}} (reader)
// OTHERS:   wait_for_input(int) at {{.*}}crowd.hpp:19
// WHAT:   the disk is on fire
template <void (*body)()>
void in_crowd() {
  const crowd waiting;
  weft::go([] {
    weft::set_name("culprit");
    at_depth(10, body);
  });
  for (;;) pause();
}

// It has only a small signal stack.
// PLAIN:      weft: SIGSEGV
// PLAIN-NEXT: thread {{[0-9]+}}, outside any goroutine, was here:
// PLAIN-NEXT:   #0 {{.*}}fault()
// PLAIN:      {{^}}101 goroutines
void plain_thread() {
  const crowd waiting;
  const auto size = static_cast<std::size_t>(sysconf(_SC_MINSIGSTKSZ)) + 12'000;
  const stack_t small{std::malloc(size), 0, size};
  REQUIRE(sigaltstack(&small, nullptr) == 0);
  fault();
}

// Nothing is written between the report's first line and the end of the process.
// FROZEN:     tick
// FROZEN:     weft: SIGSEGV
// FROZEN-NOT: tick
// FROZEN:     2 other goroutines
// FROZEN-NOT: tick
void frozen() {
  static counter ticks;
  const auto chatter = [] {
    for (;; increment(&ticks)) dprintf(STDOUT_FILENO, "tick\n");
  };
  weft::go(chatter);
  weft::go([chatter] {
    const weft::no_preempt stubborn;
    chatter();
  });
  wait_until([] { return load(&ticks) > 100; });
  weft::run(fault);
}

// TOGETHER: weft: SIGSEGV
// TOGETHER: 2 other goroutines
// TOGETHER:   crash.cpp
void together() {
  static counter ready;
  in_parallel(3, [](int) {
    increment(&ready);
    while (load(&ready) != 3) continue;
    fault();
    increment(&ready);
  });
}

void announce(int /*number*/) { dprintf(STDERR_FILENO, "the program's handler\n"); }

void handler_resets() {
  struct sigaction action{};
  struct sigaction old{};
  action.sa_handler = announce;
  action.sa_flags = SA_RESETHAND;
  weft::run([] {});
  REQUIRE(sigaction(SIGSEGV, &action, &old) == 0 && old.sa_handler == SIG_DFL);
  REQUIRE(sigaction(SIGSEGV, nullptr, &old) == 0 && old.sa_handler == announce);
  in_crowd<fault>();
}

void handler_exits() {
  std::signal(SIGSEGV, [](int number) {
    announce(number);
    _exit(42);
  });
  in_crowd<fault>();
}

void handler_of_abort() {
  std::signal(SIGABRT, announce);
  in_crowd<std::abort>();
}

// The _exit is in another handler, and has nothing to do with the fault.
void handler_recovers() {
  static sigjmp_buf landing;
  std::signal(SIGSEGV, [](int) { siglongjmp(landing, 1); });
  std::signal(SIGUSR1, [](int) { _exit(0); });
  if (sigsetjmp(landing, 1) == 0) fault();
  std::raise(SIGUSR1);
}

}  // namespace

int main(int /*argc*/, char** argv) {
  return run_scenario(argv, {{"fault", in_crowd<fault>},
                             {"wild-call", in_crowd<wild_call>},
                             {"wild-callback", in_crowd<wild_callback>},
                             {"in-malloc", in_crowd<free_twice>},
                             {"exception", in_crowd<let_escape>},
                             {"overflow", in_crowd<overflow>},
                             {"wrecked-stack", in_crowd<wreck_stack>},
                             {"plain-thread", plain_thread},
                             {"frozen", frozen},
                             {"together", together},
                             {"handler-resets", handler_resets},
                             {"handler-exits", handler_exits},
                             {"handler-of-abort", handler_of_abort},
                             {"handler-recovers", in_goroutine<handler_recovers>}});
}
