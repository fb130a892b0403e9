// Other sizes and shapes of the same work, to show that nothing falls off a cliff.
#include <algorithm>
#include <array>
#include <cstdint>
#include <limits>
#include <string>
#include <thread>
#include <vector>

#include "weft_workloads.hpp"

namespace bench {
namespace {

/// Sends a million elements from one goroutine to another.
template <typename Element>
result stream(std::size_t capacity, const auto& make, const auto& weigh) {
  const weft::chan<Element> queue(capacity);
  const stopwatch watch;
  weft::go([=] {
    for (std::uint64_t index = 0; index < million; ++index) queue.send(make(index));
    queue.close();
  });
  std::uint64_t total = 0;
  while (const auto element = queue.recv()) total += weigh(*element);
  return {.figure = watch.nanoseconds_per(million), .checksum = total};
}

/// Passes a token round a ring of goroutines, whose making is not timed.
result ring(std::uint64_t members) {
  const std::vector<channel> links(members + 1);
  weft::wait_group group;
  const auto pass_on = [&](std::uint64_t index) {
    for (const std::uint64_t token : links[index]) links[index + 1].send(token + 1);
    links[index + 1].close();
  };
  start(group, members, pass_on);
  weft::sleep_for(settling_time);
  const stopwatch watch;
  std::uint64_t token = 0;
  while (token < ring_hops) {
    links.front().send(token);
    token = links.back().recv().value_or(ring_hops);
  }
  const double figure = watch.nanoseconds_per(token);
  links.front().close();
  group.wait();
  return {.figure = figure, .checksum = token};
}

[[gnu::noinline]] std::uint64_t wait_below(std::uint64_t frames, const channel& gate) {
  if (frames == 0) return gate.recv() ? 0 : 1;
  std::array<volatile std::uint64_t, 8> own{};
  return wait_below(frames - 1, gate) + own[frames % own.size()];
}

[[gnu::noinline]] std::uint64_t hot_call(std::uint64_t value) {
  asm volatile("");
  return value + 1;
}

[[gnu::noinline]] double time_hot_calls_below(int frames) {
  if (frames != 0) {
    const volatile double time = time_hot_calls_below(frames - 1);
    return time;
  }
  double best = std::numeric_limits<double>::max();
  for (int round = 0; round < 5; ++round) {
    const stopwatch watch;
    std::uint64_t calls = 0;
    while (calls < 20'000) calls = hot_call(calls);
    best = std::min(best, watch.nanoseconds_per(calls));
  }
  return best;
}

}  // namespace

result wide_elements() {
  using wide = std::array<std::uint64_t, 32>;
  return stream<wide>(
      16, [](std::uint64_t index) { return wide{index}; },
      [](const wide& element) { return element[0]; });
}

result string_elements() {
  return stream<std::string>(
      1024, [](std::uint64_t index) { return std::string(index % 64, 'x'); },
      [](const std::string& element) { return element.size(); });
}

result small_ring() { return ring(10); }
result large_ring() { return ring(million); }

result parked_deep() {
  return memory_while([](const channel& gate) { return wait_below(10, gate); });
}

result thread_senders() {
  const channel queue(buffer_capacity);
  const stopwatch watch;
  const auto send_all = [=] {
    for (std::uint64_t value = 0; value < million; ++value) queue.send(value);
  };
  const std::array<std::jthread, 2> senders{std::jthread(send_all), std::jthread(send_all)};
  std::uint64_t total = 0;
  for (std::uint64_t count = 0; count < 2 * million; ++count) total += queue.recv().value_or(0);
  return {.figure = watch.nanoseconds_per(2 * million), .checksum = total};
}

// The checksum says whether an edge was crossed at all.
result segment_edge() {
  const std::uint64_t growths = weft::stats().stack_growths;
  std::array<double, 64> times{};
  for (int depth = 0; double& time : times) time = weft::spawn(time_hot_calls_below, depth++).get();
  return {.figure = std::ranges::max(times) - std::ranges::min(times),
          .checksum = weft::stats().stack_growths > growths};
}

}  // namespace bench
