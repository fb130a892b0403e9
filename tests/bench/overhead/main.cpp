// Runs one ordinary workload: in a goroutine when built with Weft, and otherwise on a new thread.
// Both processes then have several threads, which malloc and shared_ptr would otherwise notice.
#include <cstdint>

#ifdef BENCH_IN_GOROUTINE
#include <weft/weft.hpp>
#else
#include <thread>
#endif

#include "harness.hpp"
#include "workloads.hpp"

namespace {

bench::result run_in_background(bench::job body) {
  bench::result outcome{};
#ifdef BENCH_IN_GOROUTINE
  // `run` starts on a large segment, and `spawn` on the usual small one.
  outcome = bench::setting("BENCH_START") == "spawn" ? weft::spawn(body).get() : weft::run(body);
#else
  std::thread([&] { outcome = body(); }).join();
#endif
  return outcome;
}

template <std::uint64_t (*Work)()>
bench::result timed() {
  const bench::stopwatch watch;
  const std::uint64_t checksum = Work();
  return {.figure = watch.milliseconds(), .checksum = checksum};
}

}  // namespace

int main(int argc, char** argv) {
  return bench::run_named(argc, argv,
                          {{"json", timed<bench::round_trip_json>},
                           {"regex", timed<bench::match_regex>},
                           {"sort", timed<bench::sort_strings>},
                           {"map", timed<bench::ordered_map>},
                           {"unordered-map", timed<bench::hashed_map>},
                           {"trees", timed<bench::allocate_trees>},
                           {"virtual", timed<bench::virtual_dispatch>},
                           {"libm", timed<bench::call_libm>},
                           {"iostreams", timed<bench::use_iostreams>},
                           {"thread-local", timed<bench::use_thread_local>},
                           {"eigen", timed<bench::solve_with_eigen>},
                           {"fib", timed<bench::recursive_fibonacci>}},
                          run_in_background);
}
