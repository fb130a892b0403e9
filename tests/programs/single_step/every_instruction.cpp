// Preemption is attempted at every instruction of a set of programs, those of the plugin's
// sequences, the runtime and libc included, and no result changes.
//
// RUN: %once %foreign -I%include -c %S/Inputs/stepper.cpp -o %t.stepper.o
// RUN: %managed %s %t.stepper.o -o %t
// RUN: %run --procs 1 %t signal
// RUN: %run --procs 1 %t poison
// RUN: %run --procs 1 %t random

#include <atomic>
#include <cfenv>
#include <map>
#include <string_view>

#include "Inputs/subjects.hpp"
#include "harness.hpp"

namespace {

std::atomic<bool> finished;

// Runs whenever the subject is preempted, and spoils all that the two could share by mistake.
void vandal() {
  while (!finished) {
    stop_stepping();
    std::fesetround(FE_UPWARD);
    subjects::own_counter = subjects::arithmetic() + subjects::recurse(8);
    subjects::thread_scratch = -1;
    errno = ENOENT;
    // Shorter than a step. A yield would leave the subject waiting as a hog for a millisecond.
    weft::sleep_for(3us);
  }
}

// Each run has a new goroutine, which starts on a small segment.
long result_of(const subjects::subject& subject, bool stepped) {
  long result = 0;
  weft::wait_group group;
  group.go([&] {
    if (stepped) start_stepping();
    result = subject.run();
    stop_stepping();
  });
  group.wait();
  stop_stepping();
  return result;
}

std::uint64_t preemptions() {
  return weft::stats().async_preemptions + weft::stats().sync_preemptions;
}

void step_through(const subjects::subject& subject, attempt kind) {
  const long expected = result_of(subject, false);
  prepare_stepping(kind, 1);
  const std::uint64_t before = preemptions();
  const long result = result_of(subject, true);
  const step_counts counts = counts_so_far();
  dprintf(STDERR_FILENO, "%s: %ld steps, %ld diversions, %lu preemptions\n", subject.name,
          counts.steps, counts.diversions, preemptions() - before);
  REQUIRE(result == expected);
  REQUIRE(preemptions() > before);
  if (kind == attempt::signal) REQUIRE(counts.diversions >= 10);
}

}  // namespace

int main(int, char** argv) {
  const std::map<std::string_view, attempt> kinds = {
      {"signal", attempt::signal}, {"poison", attempt::poison}, {"random", attempt::random}};
  weft::run([kind = kinds.at(argv[1])] {
    weft::wait_group group;
    group.go(vandal);
    for (const subjects::subject& subject : subjects::all) step_through(subject, kind);
    finished = true;
    group.wait();
  });
}
