// dump_goroutines, and SIGQUIT.
//
// RUN: %managed %s -o %t
// RUN: env WEFT_MAXPROCS=1 %t groups | FileCheck %s --check-prefixes=CROWD,GROUPS
// RUN: env WEFT_MAXPROCS=2 %t nosplit | FileCheck %s --check-prefixes=CROWD,NOSPLIT
// RUN: env WEFT_MAXPROCS=1 %t many | FileCheck %s --check-prefix=MANY
// RUN: %once %t ages | %once FileCheck %s --check-prefix=AGES
// RUN: %t odd-name | FileCheck %s --check-prefix=NAME
// RUN: %run %t unnoticed
// RUN: %run %t full-pipe
//
// RUN: env WEFT_MAXPROCS=1 %end SIGQUIT %t quit \
// RUN:   | FileCheck %s --check-prefixes=QUIT,CROWD,NOSPLIT
// RUN: %end 0 %t quit-ignored-at-start | FileCheck %s --check-prefixes=CROWD
// RUN: %end 0 %t quit-handled | count 0

#include <fcntl.h>
#include <sys/syscall.h>

#include <csignal>
#include <string>

#include "Inputs/crowd.hpp"

namespace {

// QUIT:         weft: SIGQUIT: Quit
// CROWD:        {{^10[123]}} goroutines
// CROWD:        100 goroutines waiting (channel receive) for {{.*}} s: {{([0-9]+, ){15}[0-9]+}} and 84 more
// CROWD:          wait_for_work{{.*}} at {{.*}}crowd.hpp:12
// CROWD-NEXT:     started by crowd{{.*}} at {{.*}}crowd.hpp:27
// GROUPS:       1 goroutine running: {{[0-9]+$}}
// GROUPS-NEXT:    #0 {{.*}}groups{{.*}}dump.cpp:[[#@LINE+5]]
// CROWD:        1 goroutine in foreign code: {{[0-9]+}} (reader)
// CROWD:          wait_for_input(int) at {{.*}}crowd.hpp:19
[[gnu::noinline]] void groups() {
  const crowd waiting;
  weft::dump_goroutines(STDOUT_FILENO);
}

counter stuck;
counter released;

// NOSPLIT:      1 goroutine running: {{[0-9]+}} (stubborn)
// NOSPLIT:        never_yield()
WEFT_NOSPLIT void never_yield() {
  increment(&stuck);
  while (load(&released) == 0) continue;
}

void get_stuck(weft::wait_group& group) {
  group.go([] {
    weft::set_name("stubborn");
    never_yield();
  });
  wait_until([] { return load(&stuck) == 1; });
}

void nosplit() {
  const crowd waiting;
  weft::wait_group group;
  get_stuck(group);
  weft::dump_goroutines(STDOUT_FILENO);
  increment(&released);
  group.wait();
}

// MANY:     {{^}}50000 goroutines waiting
// MANY:       wait_for_work
// MANY-NOT:   wait_for_work
void many() {
  const crowd waiting(50'000);
  weft::dump_goroutines(STDOUT_FILENO);
}

// The monitor has long been asleep when the second goroutine parks.
// AGES: 1 goroutine waiting (sleep) for {{[1-9]}}
// AGES:   started by {{.*}}ages{{.*}} at {{.*}}dump.cpp:[[#@LINE+6]]
// AGES: 1 goroutine waiting (semaphore) for 0.{{[0-9]}} s
// AGES:   started by {{.*}}ages{{.*}} at {{.*}}dump.cpp:[[#@LINE+7]]
void ages() {
  weft::semaphore never(0);
  const auto nap = [] { weft::sleep_for(1h); };
  weft::go(nap);
  usleep(1'000'000);
  weft::task_group group;
  group.go([&] { never.acquire(); });
  usleep(50'000);
  weft::dump_goroutines(STDOUT_FILENO);
  never.release();
}

// NAME: 1 goroutine running: 1 (%s\x0a\x1b[2J é)
void odd_name() {
  weft::set_name("%s\n\x1b[2J é");
  weft::dump_goroutines(STDOUT_FILENO);
}

// Dumps catch goroutines in the middle of everything, and interrupt no system call.
void unnoticed() {
  const int nowhere = open("/dev/null", O_WRONLY);
  const weft::chan<int> ball;
  const auto goes_on = [] { return load(&released) == 0; };
  weft::wait_group group;
  group.go([&] {
    while (goes_on()) ball.send(1);
    ball.close();
  });
  group.go([&] {
    while (ball.recv()) group.go([] { at_depth(20, [] {}); });
  });
  group.go([&] {
    while (goes_on()) REQUIRE(usleep(50) == 0);
  });
  group.go([&] {
    while (goes_on()) weft::stop_the_world([&](weft::world&) { weft::dump_goroutines(nowhere); });
  });
  for (int round = 0; round < 10; ++round) weft::dump_goroutines(nowhere);
  weft::run([&] {
    for (int round = 0; round < 10; ++round) weft::dump_goroutines(nowhere);
  });
  increment(&released);
  group.wait();
}

// The reader needs the P of the goroutine that is writing.
void full_pipe() {
  int ends[2];
  REQUIRE(pipe2(ends, O_NONBLOCK) == 0);
  while (write(ends[1], "x", 1) == 1) continue;
  weft::task<char> last = weft::spawn([&] {
    REQUIRE(fcntl(ends[0], F_SETFL, 0) == 0);
    char byte = 0;
    while (read(ends[0], &byte, 1) == 1) continue;
    return byte;
  });
  weft::dump_goroutines(ends[1]);
  close(ends[1]);
  REQUIRE(last.get() == '\n');
}

void quit() {
  const crowd waiting;
  weft::wait_group group;
  get_stuck(group);
  kill(getpid(), SIGQUIT);
  group.wait();
}

// As a shell's background job has it. The dump comes by way of a pipe, to be waited for.
void quit_ignored_at_start() {
  const struct {
    sighandler_t handler = SIG_IGN;
    long rest[3]{};
  } ignore;
  REQUIRE(syscall(SYS_rt_sigaction, SIGQUIT, &ignore, nullptr, sizeof(long)) == 0);
  const crowd waiting;
  int ends[2];
  REQUIRE(pipe(ends) == 0 && dup2(ends[1], STDERR_FILENO) >= 0);
  kill(getpid(), SIGQUIT);
  std::string dump;
  for (char byte = 0; dump.find("wait_for_input") == std::string::npos || byte != '\n';) {
    REQUIRE(read(ends[0], &byte, 1) == 1);
    dump += byte;
  }
  fputs(dump.c_str(), stdout);
}

void quit_handled() {
  const crowd waiting;
  REQUIRE(std::signal(SIGQUIT, SIG_IGN) == SIG_DFL);
  std::raise(SIGQUIT);
  const weft::chan<int> signals = weft::notify_signals({SIGQUIT});
  std::raise(SIGQUIT);
  REQUIRE(signals.recv() == SIGQUIT);
}

}  // namespace

int main(int /*argc*/, char** argv) {
  return run_scenario(argv, {{"groups", in_goroutine<groups>},
                             {"nosplit", nosplit},
                             {"many", many},
                             {"ages", ages},
                             {"odd-name", in_goroutine<odd_name>},
                             {"unnoticed", unnoticed},
                             {"full-pipe", in_goroutine<full_pipe>},
                             {"quit", quit},
                             {"quit-ignored-at-start", quit_ignored_at_start},
                             {"quit-handled", quit_handled}});
}
