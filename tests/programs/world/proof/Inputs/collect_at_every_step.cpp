// The proof of the pointer maps. Each subject is single-stepped and preempted at every safe
// instruction, and each time the Lisp sample's collector frees and poisons whatever the roots do
// not lead to. No result may change. The tests beside this folder have the builds.

#include <csignal>

#include "../../../single_step/Inputs/stepper.hpp"
#include "harness.hpp"
#include "subjects.hpp"

namespace {

struct tally {
  long collections = 0;
  long roots = 0;
  long conservative_words = 0;

  void print(const char* name) const {
    dprintf(STDOUT_FILENO, "%s: %ld collections, %ld roots, %ld words conservatively (%ld%%)\n",
            name, collections, roots, conservative_words, 100 * roots / conservative_words);
  }
};

std::atomic<bool> finished;
std::atomic<std::uint64_t> stepped_goroutine;
tally current;

void count_words(weft::goroutine_view view) {
  if (view.id() != stepped_goroutine) return;
  ++current.collections;
  view.for_each_root([](void*) { ++current.roots; });
  view.for_each_word([](void*) { ++current.conservative_words; });
}

// Runs whenever the subject is preempted.
void collector() {
  while (!finished) {
    stop_stepping();
    weft::stop_the_world([](const weft::world& world) {
      lisp::collect(world);
      world.for_each_goroutine(count_words);
    });
    weft::yield();
  }
}

// Each run has a new goroutine, which starts on a small segment.
long result_of(const subjects::subject& subject, bool stepped) {
  long result = 0;
  weft::wait_group group;
  group.go([&] {
    try {
      // Takes a batch of cells, so that there is no need to step through a refill at once.
      lisp::number(0);
      stepped_goroutine = stepped ? weft::goroutine_id() : 0;
      if (stepped) start_stepping();
      result = subject.run();
      stop_stepping();
    } catch (const lisp::error&) {
      stop_stepping();
      result = -1;
    }
  });
  group.wait();
  stop_stepping();
  return result;
}

const char* subject_name;

[[noreturn]] void report_damage(int /*signal*/ = 0) {
  dprintf(STDOUT_FILENO, "%s: a live cell was freed\n", subject_name);
  _exit(1);
}

void step_through(const subjects::subject& subject, tally& total) {
  subject_name = subject.name;
  const long expected = result_of(subject, false);
  if (expected == -1) report_damage();
  current = {};
  // The second stops it at every stack check and gate, with its arguments still in registers.
  for (const attempt kind : {attempt::signal, attempt::poison}) {
    prepare_stepping(kind, 1);
    const long before = current.collections;
    if (result_of(subject, true) != expected) report_damage();
    REQUIRE(current.collections > before);
    REQUIRE(current.collections - before >= counts_so_far().diversions);
  }
  current.print(subject.name);
  total.collections += current.collections;
  total.roots += current.roots;
  total.conservative_words += current.conservative_words;
}

}  // namespace

int main(int /*argc*/, char** argv) {
  // Following a poisoned word faults.
  std::signal(SIGSEGV, report_damage);
  weft::set_max_procs(1);
  lisp::create_heap(512);
  weft::run([&] {
    tally total;
    weft::wait_group group;
    group.go(collector);
    for (const subjects::subject& subject : subjects::all) {
      if (argv[1] == nullptr || std::string_view(argv[1]) == subject.name) {
        step_through(subject, total);
      }
    }
    finished = true;
    group.wait();
    total.print("all");
  });
}
