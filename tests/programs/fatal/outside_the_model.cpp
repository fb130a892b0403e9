// What a goroutine cannot do fails with a message, and still works on a plain thread.
//
// RUN: %managed %s -o %t
// RUN: %run --fatal pthread_exit %t exit
// RUN: %run --fatal cancel %t cancel-self
// RUN: %run --fatal cancel %t cancel-blocked
// RUN: %run --fatal swapcontext %t swapcontext
// RUN: %run %t plain-threads

#include <pthread.h>
#include <ucontext.h>

#include <thread>

#include "harness.hpp"

namespace {

counter cleanups;

struct cleanup {
  ~cleanup() { increment(&cleanups); }
};

void exit_thread() {
  const cleanup scope;
  at_depth(50, [] { pthread_exit(nullptr); });
}

void cancel_self() {
  const cleanup scope;
  pthread_cancel(pthread_self());
  at_depth(50, pthread_testcancel);
}

void cancel_blocked() {
  const cleanup scope;
  std::thread([victim = pthread_self()] { pthread_cancel(victim); }).detach();
  for (;;) pause();
}

void run_own_fiber() {
  static char stack[256 * 1024];
  const int before = load(&cleanups);
  ucontext_t caller;
  ucontext_t fiber;
  REQUIRE(getcontext(&fiber) == 0);
  fiber.uc_stack = {stack, 0, sizeof stack};
  fiber.uc_link = &caller;
  makecontext(&fiber, [] { at_depth(50, [] { const cleanup scope; }); }, 0);
  REQUIRE(swapcontext(&caller, &fiber) == 0);
  REQUIRE(load(&cleanups) == before + 1);
}

void plain_threads() {
  weft::run([] { require_preemption(); });
  for (auto* body : {exit_thread, cancel_self, cancel_blocked, run_own_fiber}) {
    std::thread(body).join();
  }
  REQUIRE(load(&cleanups) == 4);
}

}  // namespace

int main(int, char** arguments) {
  return run_scenario(arguments, {{"exit", in_goroutine<exit_thread>},
                                  {"cancel-self", in_goroutine<cancel_self>},
                                  {"cancel-blocked", in_goroutine<cancel_blocked>},
                                  {"swapcontext", in_goroutine<run_own_fiber>},
                                  {"plain-threads", plain_threads}});
}
