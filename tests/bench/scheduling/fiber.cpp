// The scheduling workloads in Boost.Fiber; fiber_setup.hpp has the settings. Four are missing,
// because a fiber cannot select, grow its stack, be preempted, or leave its thread during a system
// call.
//
// Boost's channels are not handles, so fibers share them by reference. What a fiber may still
// touch after it has woken the main one is static, and the process ends without destroying it.
#include <atomic>
#include <cstdint>
#include <cstdlib>
#include <deque>
#include <mutex>
#include <numeric>
#include <vector>

#include <boost/fiber/buffered_channel.hpp>
#include <boost/fiber/future.hpp>
#include <boost/fiber/mutex.hpp>
#include <boost/fiber/operations.hpp>
#include <boost/fiber/unbuffered_channel.hpp>

#include "fiber_setup.hpp"
#include "harness.hpp"
#include "sizes.hpp"

namespace bench {
namespace {

using rendezvous = boost::fibers::unbuffered_channel<std::uint64_t>;
using buffer = boost::fibers::buffered_channel<std::uint64_t>;
constexpr auto success = boost::fibers::channel_op_status::success;

/// Cheaper than joining, which keeps each fiber's stack until its turn comes.
class countdown {
 public:
  explicit countdown(std::uint64_t count) : left_(count) {}

  void done() {
    // The waiter may destroy this object as soon as it wakes, so the promise leaves it first.
    if (--left_ == 0) boost::fibers::promise<void>(std::move(promise_)).set_value();
  }
  void wait() { zero_.wait(); }

 private:
  std::atomic<std::uint64_t> left_;
  boost::fibers::promise<void> promise_;
  boost::fibers::future<void> zero_ = promise_.get_future();
};

/// Runs `body(0)` to `body(count - 1)` as fibers, and adds up what they return.
std::uint64_t sum_over(std::uint64_t count, const auto& body) {
  std::vector<std::uint64_t> parts(count);
  countdown running(count);
  for (std::uint64_t index = 0; index < count; ++index) {
    start_fiber([&, index] {
      parts[index] = body(index);
      running.done();
    });
  }
  running.wait();
  return std::reduce(parts.begin(), parts.end());
}

result yield() {
  const stopwatch watch;
  const std::uint64_t total = sum_over(yielders, [](std::uint64_t) {
    std::uint64_t count = 0;
    for (; count < yields_each; ++count) boost::this_fiber::yield();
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
  static rendezvous ping;
  static rendezvous pong;
  start_fiber([] {
    for (std::uint64_t ball = 0; ping.pop(ball) == success;) pong.push(ball + 1);
  });
  const stopwatch watch;
  std::uint64_t ball = 0;
  for (std::uint64_t trip = 0; trip < million; ++trip) {
    ping.push(ball);
    pong.pop(ball);
  }
  ping.close();
  return {.figure = watch.nanoseconds_per(million), .checksum = ball};
}

result buffered() {
  static buffer queue(buffer_capacity);
  static std::atomic<std::uint64_t> producing = producers;
  const stopwatch watch;
  for (std::uint64_t i = 0; i < producers; ++i) {
    start_fiber([] {
      for (std::uint64_t value = 0; value < million; ++value) queue.push(value);
      if (--producing == 0) queue.close();
    });
  }
  const std::uint64_t total = sum_over(producers, [](std::uint64_t) {
    std::uint64_t sum = 0;
    for (std::uint64_t value = 0; queue.pop(value) == success;) sum += value;
    return sum;
  });
  return {.figure = watch.nanoseconds_per(producers * million), .checksum = total};
}

result mutex() {
  static boost::fibers::mutex lock;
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

result timeout() {
  static countdown arrived(million);
  for (std::uint64_t index = 0; index < million; ++index) {
    start_fiber([index] {
      arrived.done();
      boost::this_fiber::sleep_for(pending_timeout(index));
    });
  }
  arrived.wait();
  boost::this_fiber::sleep_for(settling_time);

  static buffer ping(2);  // This holds one value.
  static buffer pong(2);
  start_fiber([] {
    for (std::uint64_t ball = 0; ping.pop(ball) == success;) pong.push(ball + 1);
  });
  const stopwatch watch;
  std::uint64_t ball = 0;
  for (std::uint64_t trip = 0; trip < million; ++trip) {
    ping.push(ball);
    pong.pop_wait_for(ball, cancelled_timeout);
  }
  ping.close();
  return {.figure = watch.nanoseconds_per(million), .checksum = ball};
}

result task() {
  const stopwatch watch;
  std::uint64_t total = 0;
  for (std::uint64_t index = 0; index < million; ++index) {
    boost::fibers::promise<std::uint64_t> promise;
    boost::fibers::future<std::uint64_t> future = promise.get_future();
    start_fiber([promise = std::move(promise), index]() mutable { promise.set_value(index); });
    total += future.get();
  }
  return {.figure = watch.nanoseconds_per(million), .checksum = total};
}

std::uint64_t skynet_sum(std::uint64_t first, std::uint64_t leaves) {
  if (leaves == 1) return first;
  buffer sums(16);  // Capacities are powers of two.
  const std::uint64_t share = leaves / skynet_children;
  for (std::uint64_t from = first; from < first + leaves; from += share) {
    start_fiber([&sums, from, share] { sums.push(skynet_sum(from, share)); });
  }
  std::uint64_t total = 0;
  for (std::uint64_t child = 0; child < skynet_children; ++child) total += sums.value_pop();
  return total;
}

result skynet() {
  const stopwatch watch;
  const std::uint64_t total = skynet_sum(0, million);
  return {.figure = watch.milliseconds(), .checksum = total};
}

result sieve() {
  static std::deque<rendezvous> stages(1);
  const stopwatch watch;
  start_fiber([&numbers = stages.back()] {
    for (std::uint64_t number = 2; number <= last_prime; ++number) numbers.push(number);
    numbers.close();
  });
  std::uint64_t total = 0;
  for (std::uint64_t prime = 0; stages.back().pop(prime) == success; total += prime) {
    rendezvous& numbers = stages.back();
    start_fiber([&numbers, &survivors = stages.emplace_back(), prime] {
      for (std::uint64_t number = 0; numbers.pop(number) == success;) {
        if (number % prime != 0) survivors.push(number);
      }
      survivors.close();
    });
  }
  return {.figure = watch.milliseconds(), .checksum = total};
}

result sleep() {
  const double before = cpu_nanoseconds();
  const std::uint64_t rested = sum_over(sleepers, [](std::uint64_t index) {
    const stopwatch watch;
    for (int i = 0; i < sleeps_each; ++i) boost::this_fiber::sleep_for(sleep_length(index));
    return watch.elapsed() >= sleeps_each * sleep_length(index);
  });
  return {.figure = (cpu_nanoseconds() - before) / (sleepers * sleeps_each), .checksum = rested};
}

result parked() {
  static rendezvous gate;
  static countdown arrived(million);
  static countdown finished(million);
  static std::atomic<std::uint64_t> resumed = 0;
  const double before = resident_bytes();
  for (std::uint64_t i = 0; i < million; ++i) {
    start_fiber([] {
      arrived.done();
      if (std::uint64_t value = 0; gate.pop(value) != success) ++resumed;
      finished.done();
    });
  }
  arrived.wait();
  boost::this_fiber::sleep_for(settling_time);
  const double growth = resident_bytes() - before;
  gate.close();
  finished.wait();
  return {.figure = growth / million, .checksum = resumed};
}

}  // namespace
}  // namespace bench

int main(int argc, char** argv) {
  std::_Exit(bench::run_named(argc, argv,
                              {{"yield", bench::yield},
                               {"spawn", bench::spawn},
                               {"ping-pong", bench::ping_pong},
                               {"buffered", bench::buffered},
                               {"mutex", bench::mutex},
                               {"timeout", bench::timeout},
                               {"task", bench::task},
                               {"skynet", bench::skynet},
                               {"sieve", bench::sieve},
                               {"sleep", bench::sleep},
                               {"parked", bench::parked}},
                              bench::run_on_fiber_threads));
}
