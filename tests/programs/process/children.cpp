// Goroutines start child processes in every usual way, while others compete for the Ps.
//
// RUN: %managed %s -o %t
// RUN: %run %t fork-before-start
// RUN: %run %t fork-beside-blocked-thread
// RUN: %run %t fork-exec
// RUN: %run %t fork-compute
// RUN: %run %t fork-handlers
// RUN: %run %t vfork
// RUN: %run %t posix_spawn
// RUN: %run %t system
// RUN: %run %t popen
// RUN: %run %t exec | FileCheck %s
//
// A new program inherits no blocked signal from the runtime.
// CHECK: SigBlk: {{0+$}}

#include <pthread.h>
#include <spawn.h>
#include <sys/wait.h>

#include <cstdlib>
#include <thread>

#include "harness.hpp"

namespace {

constexpr int child_status = 5;
constexpr const char* script = "exit 5";

void require_status(int status) {
  REQUIRE(WIFEXITED(status) && WEXITSTATUS(status) == child_status);
}

void reap(pid_t child) {
  int status = 0;
  REQUIRE(child > 0 && waitpid(child, &status, 0) == child);
  require_status(status);
}

void fork_before_start() {
  const pid_t child = fork();
  require_preemption();
  if (child == 0) std::exit(child_status);
  reap(child);
}

// The child's threads get the stack on which the parent's thread was waiting.
void fork_beside_blocked_thread() {
  const weft::chan<long> values;
  std::thread sender([&] { values.send(1); });
  usleep(20'000);
  const pid_t child = fork();
  if (child == 0) {
    const weft::chan<long> own;
    std::thread([&] {
      own.try_send(use_huge_frame(1));
      weft::go([own] { own.recv(); });
      own.send(2);
    }).join();
    weft::stop_the_world([](weft::world& world) { world.for_each_root([](void*) {}); });
    _exit(child_status);
  }
  REQUIRE(values.recv() == 1);
  sender.join();
  reap(child);
}

void fork_exec() {
  const pid_t child = fork();
  if (child == 0) REQUIRE(execl("/bin/sh", "sh", "-c", script, nullptr) == 0);
  reap(child);
}

// The child grows its stack and outlasts a slice, with no scheduler behind it.
void fork_compute() {
  const pid_t child = fork();
  if (child == 0) {
    at_depth(5000, [] { REQUIRE(use_huge_frame(1) == 1 && usleep(1000) == 0); });
    std::exit(child_status);
  }
  reap(child);
}

// The child borrows the goroutine's stack and its thread's state, and never leaves its last call.
void vfork_exec() {
  const pid_t child = vfork();
  if (child == 0) {
    execl("/no/such/program", "program", nullptr);
    execl("/bin/sh", "sh", "-c", script, nullptr);
    _exit(1);
  }
  reap(child);
  // This one stays long enough for the parent to lose its P.
  const pid_t quitter = vfork();
  if (quitter == 0) _exit(child_status + usleep(2000));
  reap(quitter);
}

void spawn() {
  const char* words[] = {"sh", "-c", script, nullptr};
  pid_t child = 0;
  REQUIRE(posix_spawn(&child, "/bin/sh", nullptr, nullptr, const_cast<char**>(words), environ) ==
          0);
  reap(child);
}

void call_system() { require_status(std::system(script)); }

void read_pipe() {
  FILE* output = popen("echo 42; exit 5", "r");
  REQUIRE(output != nullptr);
  weft::yield();
  char line[8];
  REQUIRE(fgets(line, sizeof line, output) != nullptr && strcmp(line, "42\n") == 0);
  require_status(pclose(output));
}

void replace_process() {
  require_preemption();
  REQUIRE(execlp("grep", "grep", "SigBlk", "/proc/self/status", nullptr) == 0);
}

// Each goroutine then spins, to show that it is still preemptible.
template <void (*start_child)()>
void under_load() {
  weft::set_time_slice(200us);
  const neighbours witnesses;
  require_preemption([](hog_control* control) {
    for (int depth = 0; depth < 16; depth += 3) at_depth(depth, start_child);
    spin(control);
  });
}

// As an allocator does, before the runtime has registered handlers of its own.
void fork_with_handlers() {
  const auto handler = [] { at_depth(5000, [] { REQUIRE(usleep(500) == 0); }); };
  REQUIRE(pthread_atfork(handler, handler, handler) == 0);
  under_load<fork_exec>();
}

}  // namespace

int main(int, char** arguments) {
  return run_scenario(arguments, {{"fork-before-start", fork_before_start},
                                  {"fork-beside-blocked-thread", fork_beside_blocked_thread},
                                  {"fork-exec", under_load<fork_exec>},
                                  {"fork-compute", under_load<fork_compute>},
                                  {"fork-handlers", fork_with_handlers},
                                  {"vfork", under_load<vfork_exec>},
                                  {"posix_spawn", under_load<spawn>},
                                  {"system", under_load<call_system>},
                                  {"popen", under_load<read_pipe>},
                                  {"exec", in_goroutine<replace_process>}});
}
