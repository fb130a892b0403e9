// A deadlock is reported, and nothing that could still end is taken for one.
//
// RUN: %managed %s -o %t
// RUN: %end 2 %t every-way | FileCheck %s --check-prefixes=DEADLOCK,EVERY
// RUN: env WEFT_MAXPROCS=1 WEFT_DEBUG=stress=1 WEFT_TRACE=%t.json %end 2 %t every-way \
// RUN:   | FileCheck %s --check-prefixes=DEADLOCK,EVERY
// RUN: %once %end 2 %t no-goroutine | %once FileCheck %s --check-prefixes=DEADLOCK,ALONE
// RUN: %once %end 2 %t last-thread-ends | %once FileCheck %s --check-prefixes=LAST,DEADLOCK
// RUN: %once %end 0 %t rescues | %once count 0
// RUN: %once env WEFT_DEBUG=deadlockoff=1 %end SIGALRM %t until-alarm | %once count 0

#include <sys/time.h>
#include <sys/wait.h>

#include <csignal>
#include <mutex>
#include <shared_mutex>
#include <thread>
#include <weft/net.hpp>

#include "harness.hpp"

namespace {

/// Several times what it takes to notice a deadlock.
constexpr auto long_enough = 500ms;

void signal_later(int timer) {
  const itimerval once{{}, {0, std::chrono::microseconds(long_enough).count()}};
  REQUIRE(setitimer(timer, &once, nullptr) == 0);
}

// LAST:      the thread ends
// DEADLOCK:  weft: deadlock: every goroutine and every thread is blocked
// EVERY-DAG: waiting (channel send) for 0.{{[1-9]}} s
// EVERY-DAG: waiting (channel receive)
// EVERY-DAG: waiting (select)
// EVERY-DAG: waiting (mutex)
// EVERY-DAG: waiting (shared_mutex)
// EVERY-DAG: waiting (condition_variable)
// EVERY-DAG: waiting (semaphore)
// EVERY-DAG: waiting (wait_group or task)
// EVERY-DAG: thread {{[0-9]+}} waiting (channel receive):
// EVERY-DAG: thread {{[0-9]+}} waiting (wait_group or task):
// EVERY-DAG: every_way() at {{.*}}deadlock.cpp
[[gnu::noinline]] void every_way() {
  // Nobody waits for any of these.
  const weft::net::listener idle = weft::net::listen("127.0.0.1:0");
  const weft::chan<int> unheard = weft::notify_signals({SIGUSR1});
  const weft::chan<int> soon;
  weft::go([&] { soon.send(1); });
  weft::run([&] { weft::select(weft::on_recv(soon), weft::on_timeout(1h)); });

  weft::mutex lock;
  weft::shared_mutex shared;
  const std::scoped_lock held(lock, shared);
  weft::wait_group group;
  group.go([] { weft::chan<int>().send(1); });
  group.go([] {
    const weft::thread_pin with_its_thread;
    weft::chan<int>().recv();
  });
  group.go([] { weft::select(weft::on_recv(weft::chan<int>())); });
  group.go([&] { lock.lock(); });
  group.go([&] { shared.lock_shared(); });
  group.go([] {
    weft::mutex own;
    std::unique_lock guard(own);
    weft::condition_variable().wait(guard);
  });
  group.go([] { weft::semaphore(0).acquire(); });
  group.go([&] { group.wait(); });
  std::thread([] { weft::chan<int>().recv(); }).detach();
  group.wait();
}

// ALONE: thread {{[0-9]+}} waiting (channel receive):
// ALONE:   no_goroutine() at {{.*}}deadlock.cpp:[[#@LINE+1]]
[[gnu::noinline]] void no_goroutine() { REQUIRE(weft::chan<int>().recv()); }

void last_thread_ends() {
  std::thread([] {
    std::this_thread::sleep_for(long_enough);
    puts("the thread ends");
  }).detach();
  weft::run(no_goroutine);
}

// In each, every goroutine waits for a long time, and one thing alone can end that.
void rescues() {
  const weft::chan<int> rescue;
  const auto await = [&] { weft::run([&] { rescue.recv(); }); };
  const auto nap_and_send = [&] {
    std::this_thread::sleep_for(long_enough);
    rescue.send(1);
  };
  const auto in_child = [](auto body) {
    if (fork() != 0) return;
    body();
    _exit(0);
  };

  // No child has this thread, and none must count it as one that is blocked.
  std::thread([] { weft::semaphore(0).acquire(); }).detach();
  std::this_thread::sleep_for(long_enough / 2);

  in_child([&] {
    std::thread(nap_and_send).detach();
    rescue.recv();
  });
  in_child([&] {
    std::thread(nap_and_send).detach();
    await();
  });
  in_child([&] {
    weft::go(nap_and_send);
    await();
  });
  in_child([&] {
    weft::run([&] { weft::select(weft::on_recv(rescue), weft::on_timeout(long_enough)); });
  });
  in_child([&] {
    std::thread([&] {
      weft::select(weft::on_recv(weft::chan<int>()), weft::on_timeout(long_enough));
      rescue.send(1);
    }).detach();
    await();
  });
  in_child([&] {
    const weft::chan<int> signals = weft::notify_signals({SIGALRM});
    signal_later(ITIMER_REAL);
    weft::run([&] { signals.recv(); });
  });
  in_child([&] {
    std::signal(SIGALRM, [](int) { _exit(0); });
    signal_later(ITIMER_REAL);
    await();
  });
  int ends[2];
  REQUIRE(pipe(ends) == 0);
  in_child([&] { weft::run([&] { weft::net::wait_readable(ends[0]); }); });
  in_child([&] { weft::net::wait_readable(ends[0]); });
  std::this_thread::sleep_for(long_enough);
  REQUIRE(write(ends[1], "x", 1) == 1);

  for (int status = 0; wait(&status) > 0;) REQUIRE(status == 0);
}

void until_alarm() {
  signal_later(ITIMER_REAL);
  weft::run(no_goroutine);
}

}  // namespace

int main(int /*argc*/, char** argv) {
  return run_scenario(argv, {{"every-way", every_way},
                             {"no-goroutine", no_goroutine},
                             {"last-thread-ends", last_thread_ends},
                             {"rescues", rescues},
                             {"until-alarm", until_alarm}});
}
