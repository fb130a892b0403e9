// Workloads that are little but calls, where stack checks and call routing show most.
#include <array>
#include <bit>
#include <cmath>
#include <cstdint>
#include <memory>
#include <vector>

#include "workloads.hpp"

namespace bench {
namespace {

class step {
 public:
  virtual ~step() = default;
  [[nodiscard]] virtual std::uint64_t apply(std::uint64_t value) const = 0;
};

template <int Bits>
class mixing_step final : public step {
 public:
  [[nodiscard]] std::uint64_t apply(std::uint64_t value) const override {
    return std::rotl(value, Bits) + Bits;
  }
};

struct histogram {
  std::uint64_t state = 1;
  std::array<std::uint64_t, 64> counts{};
};

thread_local histogram samples;

// Not inlined, so that each call has to find the variable again.
[[gnu::noinline]] void take_sample() {
  samples.state = (samples.state * 6364136223846793005U) + 1;
  ++samples.counts[samples.state >> 58U];
}

[[gnu::noinline]] std::uint64_t fibonacci(unsigned n) {
  return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2);
}

}  // namespace

std::uint64_t virtual_dispatch() {
  // A short pattern that the branch predictor learns, so that misses do not hide the call's cost.
  std::vector<std::unique_ptr<step>> steps;
  for (int i = 0; i < 20; ++i) {
    steps.push_back(std::make_unique<mixing_step<3>>());
    steps.push_back(std::make_unique<mixing_step<11>>());
    steps.push_back(std::make_unique<mixing_step<29>>());
  }
  std::uint64_t value = 0;
  for (int round = 0; round < 800'000; ++round) {
    for (const auto& next : steps) value = next->apply(value);
  }
  return value;
}

std::uint64_t call_libm() {
  double sum = 0;
  for (int i = 1; i <= 8'000'000; ++i) {
    const double x = i * 1e-6;
    sum += (std::exp(-x) * std::sin(x)) + std::log(x) + std::pow(x, 0.3);
  }
  return std::bit_cast<std::uint64_t>(sum);
}

std::uint64_t use_thread_local() {
  for (int i = 0; i < 80'000'000; ++i) take_sample();
  return samples.state + samples.counts[samples.state % samples.counts.size()];
}

std::uint64_t recursive_fibonacci() { return fibonacci(40); }

}  // namespace bench
