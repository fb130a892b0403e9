// What the files of Weft's side share.
#pragma once

#include <cstdint>
#include <numeric>
#include <vector>

#include <weft/weft.hpp>

#include "harness.hpp"
#include "sizes.hpp"

namespace bench {

using channel = weft::chan<std::uint64_t>;

/// Starts `body(0)` to `body(count - 1)` as goroutines of `group`. `body` must outlive them.
void start(weft::wait_group& group, std::uint64_t count, const auto& body) {
  group.add(static_cast<int>(count));
  for (std::uint64_t index = 0; index < count; ++index) {
    weft::go([&group, &body, index] {
      body(index);
      group.done();
    });
  }
}

/// Runs `body(0)` to `body(count - 1)` as goroutines, and adds up what they return.
std::uint64_t sum_over(std::uint64_t count, const auto& body) {
  std::vector<std::uint64_t> parts(count);
  const auto store = [&](std::uint64_t index) { parts[index] = body(index); };
  weft::wait_group group;
  start(group, count, store);
  group.wait();
  return std::reduce(parts.begin(), parts.end());
}

/// The resident memory that each of a million goroutines adds by calling `wait(gate)`.
result memory_while(const auto& wait) {
  const channel gate;
  weft::wait_group arrived;
  weft::wait_group finished;
  std::atomic<std::uint64_t> resumed = 0;
  const auto park = [&](std::uint64_t) {
    arrived.done();
    resumed += wait(gate);
  };
  const double before = resident_bytes();
  arrived.add(million);
  start(finished, million, park);
  arrived.wait();
  weft::sleep_for(settling_time);
  const double growth = resident_bytes() - before;
  gate.close();
  finished.wait();
  return {.figure = growth / million, .checksum = resumed};
}

// In weft_width.cpp.
result wide_elements();
result string_elements();
result small_ring();
result large_ring();
result parked_deep();
result thread_senders();
result segment_edge();

}  // namespace bench
