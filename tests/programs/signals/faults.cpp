// A program may handle its own faults in a goroutine: repair and return, or jump out.
//
// RUN: %with-foreign-signals -o %t
// RUN: %run %t repair
// RUN: %run %t jump-from-managed
// RUN: %run %t jump-from-foreign
// RUN: %run --status=-11 %t unhandled
//
// A fortified siglongjmp checks where it is going.
// RUN: %managed -O1 -D_FORTIFY_SOURCE=2 %s %t.so -o %t.fortified
// RUN: %run %t.fortified jump-from-managed
// RUN: %run %t.fortified jump-from-foreign

#include <sys/mman.h>

#include <csetjmp>

#include "Inputs/foreign_signals.hpp"
#include "harness.hpp"

namespace {

constexpr std::size_t page_size = 4096;

// Each goroutine faults on a page of its own, and the handler finds its buffer by that page.
constexpr int goroutines = 4;
alignas(page_size) int pages[goroutines][page_size / sizeof(int)];
sigjmp_buf landings[goroutines];

void protect(int index, int access) { REQUIRE(mprotect(pages[index], page_size, access) == 0); }

int page_of(const siginfo_t* fault) {
  for (int index = 0; index < goroutines; ++index) {
    if (fault->si_addr == pages[index]) return index;
  }
  REQUIRE(!"a fault on no test page");
  return 0;
}

void handle_faults(void (*handler)(int, siginfo_t*, void*)) {
  struct sigaction action{};
  action.sa_sigaction = handler;
  action.sa_flags = SA_SIGINFO;
  REQUIRE(sigaction(SIGSEGV, &action, nullptr) == 0);
}

int managed_read(const volatile int* address) { return *address; }

// As a collector's write barrier does.
void repair() {
  handle_faults([](int, siginfo_t* fault, void*) {
    const int index = page_of(fault);
    protect(index, PROT_READ | PROT_WRITE);
    ++pages[index][0];
  });
  in_parallel(goroutines, [](int index) {
    int faults = 0;
    at_every_depth([&] {
      protect(index, PROT_NONE);
      REQUIRE(managed_read(pages[index]) == ++faults);
    });
  });
}

// Without destructors, so that a jump may skip it.
[[gnu::noinline]] int read_below(int depth, int (*read)(const volatile int*), int index) {
  int result = depth == 0 ? read(pages[index]) : read_below(depth - 1, read, index);
  escape(&result);
  return result;
}

template <int (*read)(const volatile int*)>
void jump_out() {
  handle_faults([](int, siginfo_t* fault, void*) { siglongjmp(landings[page_of(fault)], 1); });
  const neighbours witnesses;
  in_parallel(goroutines, [](int index) {
    protect(index, PROT_NONE);
    const auto identity = weft::goroutine_id();
    at_every_depth([&] {
      if (sigsetjmp(landings[index], 1) == 0) {
        read_below(index * 100, read, index);
        REQUIRE(!"the read did not fault");
      }
      REQUIRE(weft::goroutine_id() == identity);
      at_depth(200, [] { REQUIRE(use_huge_frame(1) == 1); });
      weft::yield();
    });
  });
  // The goroutine that jumped is itself still preemptible.
  require_preemption([](hog_control* control) {
    static counter next;
    const int index = increment(&next) % goroutines;
    if (sigsetjmp(landings[index], 1) == 0) read_below(10, read, index);
    spin(control);
  });
}

void unhandled() {
  protect(0, PROT_NONE);
  read_below(100, managed_read, 0);
}

}  // namespace

int main(int, char** arguments) {
  return run_scenario(arguments, {{"repair", repair},
                                  {"jump-from-managed", jump_out<managed_read>},
                                  {"jump-from-foreign", jump_out<foreign_read>},
                                  {"unhandled", in_goroutine<unhandled>}});
}
