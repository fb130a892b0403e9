// The scheduling workloads in Weft. WEFT_MAXPROCS sets the number of Ps.
#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <cstdint>
#include <ctime>
#include <mutex>
#include <optional>
#include <vector>

#include <weft/net.hpp>

#include "weft_workloads.hpp"

namespace bench {
namespace {

using namespace std::chrono_literals;

result yield() {
  const stopwatch watch;
  const std::uint64_t total = sum_over(yielders, [](std::uint64_t) {
    std::uint64_t count = 0;
    for (; count < yields_each; ++count) weft::yield();
    return count;
  });
  return {.figure = watch.nanoseconds_per(total), .checksum = total};
}

result spawn() {
  const stopwatch watch;
  const std::uint64_t total = sum_over(million, [](std::uint64_t index) { return index; });
  return {.figure = watch.nanoseconds_per(million), .checksum = total};
}

result ping_pong() {
  const channel ping;
  const channel pong;
  weft::go([=] {
    for (const std::uint64_t ball : ping) pong.send(ball + 1);
  });
  const stopwatch watch;
  std::uint64_t ball = 0;
  for (std::uint64_t trip = 0; trip < million; ++trip) {
    ping.send(ball);
    ball = pong.recv().value_or(0);
  }
  ping.close();
  return {.figure = watch.nanoseconds_per(million), .checksum = ball};
}

result buffered() {
  const channel queue(buffer_capacity);
  const stopwatch watch;
  weft::go([=] {
    sum_over(producers, [&](std::uint64_t) {
      for (std::uint64_t value = 0; value < million; ++value) queue.send(value);
      return 0;
    });
    queue.close();
  });
  const std::uint64_t total = sum_over(producers, [&](std::uint64_t) {
    std::uint64_t sum = 0;
    for (const std::uint64_t value : queue) sum += value;
    return sum;
  });
  return {.figure = watch.nanoseconds_per(producers * million), .checksum = total};
}

result select() {
  const std::array<channel, producers> queues{channel(buffer_capacity), channel(buffer_capacity),
                                              channel(buffer_capacity), channel(buffer_capacity)};
  const stopwatch watch;
  for (const channel& queue : queues) {
    weft::go([queue] {
      for (std::uint64_t value = 0; value < million; ++value) queue.send(value);
    });
  }
  std::uint64_t total = 0;
  const auto add = [&](std::optional<std::uint64_t> value) { total += *value; };
  for (std::uint64_t i = 0; i < producers * million; ++i) {
    weft::select(weft::on_recv(queues[0], add), weft::on_recv(queues[1], add),
                 weft::on_recv(queues[2], add), weft::on_recv(queues[3], add));
  }
  return {.figure = watch.nanoseconds_per(producers * million), .checksum = total};
}

result mutex() {
  weft::mutex lock;
  std::uint64_t total = 0;
  const stopwatch watch;
  sum_over(lockers, [&](std::uint64_t) {
    for (std::uint64_t i = 0; i < locks_each; ++i) {
      const std::scoped_lock guard(lock);
      ++total;
    }
    return 0;
  });
  return {.figure = watch.nanoseconds_per(lockers * locks_each), .checksum = total};
}

// Each trip sets one timeout, which the reply cancels. The sleepers last until the process ends.
result timeout() {
  weft::wait_group arrived;
  arrived.add(million);
  for (std::uint64_t index = 0; index < million; ++index) {
    weft::go([&arrived, index] {
      arrived.done();
      weft::sleep_for(pending_timeout(index));
    });
  }
  arrived.wait();
  weft::sleep_for(settling_time);

  const channel ping(1);
  const channel pong(1);
  weft::go([=] {
    for (const std::uint64_t ball : ping) pong.send(ball + 1);
  });
  const stopwatch watch;
  std::uint64_t ball = 0;
  for (std::uint64_t trip = 0; trip < million; ++trip) {
    ping.send(ball);
    weft::select(weft::on_recv(pong, [&](std::optional<std::uint64_t> reply) { ball = *reply; }),
                 weft::on_timeout(cancelled_timeout));
  }
  ping.close();
  return {.figure = watch.nanoseconds_per(million), .checksum = ball};
}

result task() {
  const stopwatch watch;
  std::uint64_t total = 0;
  for (std::uint64_t index = 0; index < million; ++index) {
    total += weft::spawn([index] { return index; }).get();
  }
  return {.figure = watch.nanoseconds_per(million), .checksum = total};
}

std::uint64_t skynet_sum(std::uint64_t first, std::uint64_t leaves) {
  if (leaves == 1) return first;
  const channel sums(skynet_children);
  const std::uint64_t share = leaves / skynet_children;
  for (std::uint64_t child = 0; child < skynet_children; ++child) {
    weft::go([sums, from = first + (child * share), share] { sums.send(skynet_sum(from, share)); });
  }
  std::uint64_t total = 0;
  for (std::uint64_t child = 0; child < skynet_children; ++child) total += sums.recv().value_or(0);
  return total;
}

result skynet() {
  const stopwatch watch;
  const std::uint64_t total = skynet_sum(0, million);
  return {.figure = watch.milliseconds(), .checksum = total};
}

result sieve() {
  const stopwatch watch;
  channel numbers;
  weft::go([numbers] {
    for (std::uint64_t number = 2; number <= last_prime; ++number) numbers.send(number);
    numbers.close();
  });
  std::uint64_t total = 0;
  while (const auto prime = numbers.recv()) {
    total += *prime;
    const channel survivors;
    weft::go([numbers, survivors, divisor = *prime] {
      for (const std::uint64_t number : numbers) {
        if (number % divisor != 0) survivors.send(number);
      }
      survivors.close();
    });
    numbers = survivors;
  }
  return {.figure = watch.milliseconds(), .checksum = total};
}

result sleep() {
  const double before = cpu_nanoseconds();
  const std::uint64_t rested = sum_over(sleepers, [](std::uint64_t index) {
    const stopwatch watch;
    for (int i = 0; i < sleeps_each; ++i) weft::sleep_for(sleep_length(index));
    return watch.elapsed() >= sleeps_each * sleep_length(index);
  });
  return {.figure = (cpu_nanoseconds() - before) / (sleepers * sleeps_each), .checksum = rested};
}

result parked() {
  return memory_while([](const channel& gate) { return gate.recv() ? 0 : 1; });
}

using frame = std::array<std::uint64_t, 8>;

// Each call reads its caller's frame, so the frames must really be on the stack.
[[gnu::noinline]] std::uint64_t descend(std::uint64_t depth, const frame& caller) {
  if (depth == 0) return 0;
  frame own{};
  own[depth % own.size()] = caller[(depth + 1) % own.size()] + 1;
  return descend(depth - 1, own) + own[depth % own.size()];
}

// Every descent has a new goroutine, and so pays for the growth of its stack.
result recursion() {
  const channel sums;
  const stopwatch watch;
  std::uint64_t total = 0;
  for (std::uint64_t i = 0; i < recursions; ++i) {
    weft::go([sums] { sums.send(descend(recursion_depth, {})); });
    total += sums.recv().value_or(0);
  }
  return {.figure = watch.nanoseconds_per(recursions * recursion_depth), .checksum = total};
}

/// Takes samples, in microseconds, while call-free loops want every P, and gives a percentile.
/// `measure` counts a sound sample in its argument.
result beside_hogs(std::uint64_t percentile, const auto& measure) {
  const unsigned hog_count = hogs_per_processor * processor_count("WEFT_MAXPROCS");
  std::atomic<bool> stop = false;
  weft::wait_group spinning;
  weft::wait_group hogs;
  const auto hog = [&](std::uint64_t) {
    spinning.done();
    while (!stop.load(std::memory_order_relaxed)) {
    }
  };
  spinning.add(hog_count);
  start(hogs, hog_count, hog);
  spinning.wait();

  std::vector<double> samples(samples_beside_hogs);
  std::uint64_t sound = 0;
  for (double& sample : samples) sample = measure(sound);
  stop = true;
  hogs.wait();
  std::ranges::sort(samples);
  return {.figure = samples[(samples_beside_hogs * percentile / 100) - 1], .checksum = sound};
}

result lateness() {
  return beside_hogs(99, [](std::uint64_t& full_sleeps) {
    const stopwatch watch;
    weft::sleep_for(1ms);
    const double late = (watch.milliseconds() - 1) * 1000;
    if (late >= 0) ++full_sleeps;
    return late;
  });
}

result stop_the_world() {
  return beside_hogs(50, [](std::uint64_t& stops) {
    // The hogs get going again meanwhile.
    weft::sleep_for(1ms);
    const stopwatch watch;
    weft::stop_the_world([&](weft::world&) { ++stops; });
    return watch.milliseconds() * 1000;
  });
}

result blocking() {
  const stopwatch watch;
  const std::uint64_t completed = sum_over(blocking_calls, [](std::uint64_t) {
    const timespec length{.tv_sec = 0, .tv_nsec = 20'000'000};
    return nanosleep(&length, nullptr) == 0;
  });
  return {.figure = watch.milliseconds(), .checksum = completed};
}

result echo() {
  const weft::net::listener listener = weft::net::listen("127.0.0.1:0");
  const stopwatch watch;
  const std::uint64_t total = sum_over(echo_connections, [&](std::uint64_t) {
    const weft::net::conn client = weft::net::dial(listener.local_address());
    weft::go([server = listener.accept()] {
      std::array<char, echo_size> message{};
      while (const std::size_t size = server.read(message.data(), message.size())) {
        server.write(message.data(), size);
      }
    });
    std::array<char, echo_size> message{};
    std::uint64_t echoed = 0;
    for (std::uint64_t trip = 0; trip < echoes_each; ++trip) {
      client.write(message.data(), message.size());
      do {
        echoed += client.read(message.data(), echo_size - (echoed % echo_size));
      } while (echoed % echo_size != 0);
    }
    return echoed;
  });
  return {.figure = watch.nanoseconds_per(echo_connections * echoes_each) / 1000,
          .checksum = total};
}

}  // namespace
}  // namespace bench

int main(int argc, char** argv) {
  return bench::run_named(argc, argv,
                          {{"yield", bench::yield},
                           {"spawn", bench::spawn},
                           {"ping-pong", bench::ping_pong},
                           {"buffered", bench::buffered},
                           {"select", bench::select},
                           {"mutex", bench::mutex},
                           {"timeout", bench::timeout},
                           {"task", bench::task},
                           {"skynet", bench::skynet},
                           {"sieve", bench::sieve},
                           {"sleep", bench::sleep},
                           {"parked", bench::parked},
                           {"recursion", bench::recursion},
                           {"lateness", bench::lateness},
                           {"stop", bench::stop_the_world},
                           {"blocking", bench::blocking},
                           {"echo", bench::echo},
                           {"wide", bench::wide_elements},
                           {"strings", bench::string_elements},
                           {"ring", bench::small_ring},
                           {"large-ring", bench::large_ring},
                           {"parked-deep", bench::parked_deep},
                           {"threads", bench::thread_senders},
                           {"edge", bench::segment_edge}},
                          [](bench::job body) { return weft::run(body); });
}
