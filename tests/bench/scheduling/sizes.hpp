// The sizes of the scheduling workloads. go/workloads.go has the same ones, and the checksums in
// ../workloads.py notice if the two drift apart.
#pragma once

#include <chrono>
#include <cstdint>

namespace bench {

constexpr std::uint64_t million = 1'000'000;

constexpr std::uint64_t yielders = 100;
constexpr std::uint64_t yields_each = 50'000;

constexpr std::uint64_t producers = 4;  // And as many consumers.
constexpr std::uint64_t buffer_capacity = 128;

constexpr std::uint64_t lockers = 64;
constexpr std::uint64_t locks_each = 100'000;

/// None of these expires. The timeouts that are cancelled fall in the midst of the pending ones.
constexpr std::chrono::minutes cancelled_timeout{70};
constexpr std::chrono::milliseconds pending_timeout(std::uint64_t index) {
  return std::chrono::hours(1) + std::chrono::milliseconds(index * 7919 % million);
}

constexpr std::uint64_t skynet_children = 10;

constexpr std::uint64_t last_prime = 27'449;  // The 3,000th.

constexpr std::uint64_t sleepers = 100'000;
constexpr int sleeps_each = 10;

/// Spread out, so that timers neither expire together nor arrive in order.
constexpr std::chrono::microseconds sleep_length(std::uint64_t sleeper) {
  return std::chrono::microseconds(50'000 + (sleeper * 7919 % 50'000));
}

constexpr std::uint64_t recursion_depth = 10'000;
constexpr std::uint64_t recursions = 1000;

constexpr unsigned hogs_per_processor = 2;
constexpr std::uint64_t samples_beside_hogs = 200;

constexpr std::uint64_t blocking_calls = 200;

constexpr std::uint64_t echo_connections = 64;
constexpr std::uint64_t echoes_each = 1000;
constexpr std::size_t echo_size = 64;

constexpr std::uint64_t ring_hops = 3 * million;

/// Time for the last goroutines to get from "about to park" to parked.
constexpr std::chrono::milliseconds settling_time{50};

}  // namespace bench
