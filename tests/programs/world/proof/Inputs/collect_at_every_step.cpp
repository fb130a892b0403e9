// The proof of the pointer maps. Each subject is single-stepped and preempted at every safe
// instruction, and each time the Lisp sample's collector frees and poisons whatever the roots do
// not lead to. No result may change. The tests beside this folder have the builds.
//
//   PROGRAM [--checks] [SUBJECT]
//
// --checks also stops it at every stack check and gate, with its arguments still in registers.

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
void* outermost_frame;
bool walk_was_lost;
tally current;

// Such a subject may be entering a checkpoint, so its false return addresses have to stay.
bool is_still_running(weft::goroutine_view view) {
  return view.state() == weft::goroutine_status::foreign;
}

void count_words(weft::goroutine_view view) {
  if (view.id() != stepped_goroutine) return;
  ++current.collections;
  const std::vector<void*> frames = view.backtrace();
  walk_was_lost |= !is_still_running(view) && (frames.empty() || frames.back() != outermost_frame);
  view.for_each_root([](void*) { ++current.roots; });
  view.for_each_word([](void*) { ++current.conservative_words; });
}

// Runs whenever the subject is preempted.
void collector() {
  // If it were preempted itself, the subject would get a turn with no collection before it.
  const weft::no_preempt undisturbed;
  while (!finished) {
    stop_stepping();
    weft::stop_the_world([](const weft::world& world) {
      bool still = true;
      world.for_each_goroutine(
          [&](weft::goroutine_view view) { still &= !is_still_running(view); });
      if (still) swap_return_addresses();
      lisp::collect(world);
      world.for_each_goroutine(count_words);
      if (still) swap_return_addresses();
    });
    weft::yield();
  }
}

[[gnu::noinline]] long run(const subjects::subject& subject, bool stepped) {
  // Takes a batch of cells, so that there is no need to step through a refill at once.
  lisp::number(0);
  subject.prepare();
  if (stepped) {
    weft::suspend(weft::goroutine_id(),
                  [](weft::goroutine_view self) { outermost_frame = self.backtrace().back(); });
    stepped_goroutine = weft::goroutine_id();
    start_stepping();
  }
  long result = 0;
  try {
    result = subject.run();
  } catch (const lisp::error&) {
    result = -1;
  }
  stop_stepping();
  stepped_goroutine = 0;
  return result;
}

// Each run has a new goroutine, which starts on a small segment.
long result_of(const subjects::subject& subject, bool stepped) {
  long result = 0;
  weft::wait_group group;
  group.go([&] { result = run(subject, stepped); });
  group.wait();
  stop_stepping();
  return result;
}

const char* subject_name;

[[noreturn]] void report_damage(int /*signal*/ = 0) {
  dprintf(STDOUT_FILENO, "%s: a live cell was freed\n", subject_name);
  _exit(1);
}

void step_through(const subjects::subject& subject, bool at_checks, tally& total) {
  subject_name = subject.name;
  const long expected = result_of(subject, false);
  if (expected == -1) report_damage();
  current = {};
  for (const attempt kind : {attempt::signal, attempt::poison}) {
    if (kind == attempt::poison && !at_checks) break;
    prepare_stepping(kind, 1);
    const long before = current.collections;
    if (result_of(subject, true) != expected) report_damage();
    // Such a walk reports everything, and so proves nothing.
    REQUIRE(!walk_was_lost);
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
  const bool at_checks = argv[1] != nullptr && std::string_view(argv[1]) == "--checks";
  const char* chosen = argv[at_checks ? 2 : 1];
  weft::set_max_procs(1);
  lisp::create_heap(512);
  weft::run([&] {
    tally total;
    weft::wait_group group;
    group.go(collector);
    for (const subjects::subject& subject : subjects::all) {
      if (chosen == nullptr || std::string_view(chosen) == subject.name) {
        step_through(subject, at_checks, total);
      }
    }
    finished = true;
    group.wait();
    total.print("all");
  });
}
