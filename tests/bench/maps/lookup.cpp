// Times the signal handler's question, "is this address safe?", at random addresses among the
// functions that run.py links in. Prints nanoseconds.
#include <chrono>
#include <cstdint>
#include <cstdio>
#include <random>
#include <span>
#include <vector>

#include "../../../runtime/world/map_lookup.hpp"

extern "C" {
extern const std::uintptr_t functions[];
extern const std::size_t function_count;
}

int main() {
  constexpr std::size_t lookups = 1'000'000;
  constexpr std::size_t shortest_function = 32;
  const std::span all(functions, function_count);
  std::minstd_rand random(all.size());
  std::vector<std::uintptr_t> addresses(lookups);
  for (std::uintptr_t& address : addresses) {
    address = all[random() % all.size()] + random() % shortest_function;
  }

  std::size_t next = 0;
  const auto start = std::chrono::steady_clock::now();
  for (std::size_t turn = 0; turn < lookups; ++turn) {
    const auto found = weft::detail::find_map(addresses[next]);
    if (!found) return 1;
    // Each address depends on the last answer, so that look-ups cannot overlap.
    next += found->map.unsafe_at(found->offset) != weft::abi::unsafe_reason::runtime ? 1 : 0;
  }
  const std::chrono::duration<double, std::nano> time = std::chrono::steady_clock::now() - start;
  std::printf("%f\n", time.count() / lookups);
}
