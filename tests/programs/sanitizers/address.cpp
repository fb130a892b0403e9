// AddressSanitizer and LeakSanitizer find planted faults at the right line, and nothing else.
//
// RUN: %managed -fsanitize=address -fno-omit-frame-pointer %s -o %t
// RUN: %reports %t use-after-free | FileCheck %s --check-prefix=FREED
// RUN: %reports %t stack-buffer | FileCheck %s --check-prefix=STACK
// RUN: %reports %t stack-buffer-in-callback | FileCheck %s --check-prefix=STACK
// RUN: %reports %t stack-buffer-after-growth | FileCheck %s --check-prefix=STACK
// RUN: %reports %t closure | FileCheck %s --check-prefix=CLOSURE
// RUN: %reports %t wild-write | FileCheck %s --check-prefix=WILD
// RUN: %reports %t leak | FileCheck %s --check-prefix=LEAK
// RUN: %run --stderr '\A\Z' %t held
// RUN: %run --stderr '\A\Z' %t skipped-frames
// RUN: %run --procs 1 --no-stress --fatal 'stack overflow' %t overflow

#include <sanitizer/lsan_interface.h>

#include <csetjmp>
#include <cstdlib>
#include <cstring>
#include <memory>
#include <stdexcept>
#include <string>
#include <vector>

#include "harness.hpp"

namespace {

// FREED: heap-use-after-free
// FREED:   #0 {{.*}}address.cpp:[[#@LINE+10]]
// FREED: freed by
// FREED:   #1 {{.*}}address.cpp:[[#@LINE+7]]
// FREED: previously allocated by
// FREED:   #1 {{.*}}address.cpp:[[#@LINE+4]]
// FREED: SUMMARY: {{.*}}address.cpp:[[#@LINE+5]]
void use_after_free() {
  weft::wait_group group;
  int* volatile number = new int(1);
  weft::spawn([&] { delete number; }).get();
  group.go([&] { REQUIRE(*number != 7); });
  group.wait();
}

// STACK: stack-buffer-overflow
// STACK:   #0 {{.*}}overrun{{.*}}address.cpp:[[#@LINE+6]]
// STACK: 'buffer' {{.*}} overflows this variable
[[gnu::noinline]] void overrun() {
  char buffer[16];
  volatile int index = 16;
  weft::sleep_for(1ms);
  buffer[index] = 1;
  escape(&buffer);
}

template <void (*body)()>
void in_callback() {
  int numbers[2] = {};
  std::qsort(numbers, 2, sizeof(int), [](const void*, const void*) { return body(), 0; });
}

void overrun_after_growth() { at_depth(20'000, overrun); }

// CLOSURE: heap-use-after-free
// CLOSURE:   #0 {{.*}}address.cpp:[[#@LINE+6]]
void use_closure_after_end() {
  const volatile int* captured = nullptr;
  weft::wait_group group;
  group.go([&captured, value = 1] { captured = &value; });
  group.wait();
  REQUIRE(*captured != 7);
}

// WILD: AddressSanitizer: SEGV
// WILD:   #0 {{.*}}address.cpp:[[#@LINE+1]]
void wild_write() { *reinterpret_cast<volatile int*>(0x18) = 1; }

// LEAK:     Direct leak of 777 byte(s) in 1 object(s)
// LEAK:       #1 {{.*}}address.cpp:[[#@LINE+3]]
// LEAK:     SUMMARY: AddressSanitizer: 777 byte(s) leaked in 1 allocation(s)
void leak() {
  weft::spawn([] { escape(std::malloc(777)); }).get();
  weft::go([] { REQUIRE(!weft::chan<int>().recv()); });
  weft::sleep_for(1ms);
}

// Each of these is all that points at some memory when the process exits.
void held() {
  static counter ready;
  const auto hold_while = [](auto wait) {
    weft::go([wait, in_closure = std::make_unique<int>()] {
      thread_local const auto in_variable = std::make_unique<int>();
      const weft::chan<std::unique_ptr<int>> in_channel(1);
      in_channel.send(std::make_unique<int>());
      const std::vector<int> on_stack(100);
      increment(&ready);
      wait();
      escape(on_stack.data());
    });
  };
  hold_while([] { weft::sleep_for(1h); });
  hold_while([] { at_depth(20'000, [] { weft::sleep_for(1h); }); });
  hold_while([] { pause(); });
  hold_while([] {
    while (load(&ready) != 0) continue;
  });
  wait_until([] { return load(&ready) == 4; });
  if (weft::max_procs() == 1) REQUIRE(__lsan_do_recoverable_leak_check() == 0);
}

[[gnu::noinline]] void touch_stack() {
  char large[20'000];
  std::memset(large, 1, sizeof large);
  escape(large);
}

[[gnu::noinline]] void leave_from_depth(int depth, void (*leave)()) {
  char guarded[40];
  escape(guarded);
  depth == 0 ? leave() : leave_from_depth(depth - 1, leave);
  escape(guarded);
}

WEFT_NOSPLIT void with_red_zones() {
  char first[60];
  char second[60];
  char third[60];
  for (char* each : {first, second, third}) escape(each);
}

// The red zones of frames that never return must not stay behind.
void skipped_frames() {
  static thread_local std::jmp_buf landing;
  constexpr auto jump = [] { std::longjmp(landing, 1); };
  constexpr auto throw_from_library = [] {
    void (*volatile unknown)(const char*) = std::__throw_logic_error;
    unknown("from a call that is not known to throw");
  };
  in_parallel(4, [=](int) {
    for (void (*leave)() : {+jump, +throw_from_library, +[] { throw std::logic_error("own"); }}) {
      static thread_local void (*chosen)();
      chosen = leave;
      constexpr auto descend = [] { leave_from_depth(50, chosen); };
      for (void (*start)() : {+descend, &in_callback<+descend>}) {
        try {
          if (setjmp(landing) == 0) start();
        } catch (const std::logic_error&) {
          weft::yield();
        }
        touch_stack();
        in_callback<touch_stack>();
        with_red_zones();
      }
    }
  });
  require_preemption();
}

void overflow() {
  at_depth(-1, [] {});
}

}  // namespace

int main(int /*argc*/, char** argv) {
  return run_scenario(argv, {{"use-after-free", in_goroutine<use_after_free>},
                             {"stack-buffer", in_goroutine<overrun>},
                             {"stack-buffer-in-callback", in_goroutine<in_callback<overrun>>},
                             {"stack-buffer-after-growth", in_goroutine<overrun_after_growth>},
                             {"closure", in_goroutine<use_closure_after_end>},
                             {"wild-write", in_goroutine<wild_write>},
                             {"leak", leak},
                             {"held", held},
                             {"skipped-frames", skipped_frames},
                             {"overflow", in_goroutine<overflow>}});
}
