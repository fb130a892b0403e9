// What the C++ benchmark programs share. Each takes the name of a workload, runs it once, and
// prints a figure and a checksum on one line. run.py knows the figure's unit and judges the
// checksum.
#pragma once

#include <chrono>
#include <cstdint>
#include <initializer_list>
#include <string_view>
#include <utility>

namespace bench {

struct result {
  double figure;
  std::uint64_t checksum;
};

using job = result (*)();
using workload = std::pair<std::string_view, job>;

/// Runs a job in the place under test (a goroutine, a fiber, a thread), and waits for it. No frame
/// of the harness may come between: it is foreign code, whose callbacks keep their OS thread.
using host = result (*)(job);

/// The body of `main`.
int run_named(int argc, char** argv, std::initializer_list<workload> workloads, host run);

class stopwatch {
 public:
  [[nodiscard]] std::chrono::nanoseconds elapsed() const {
    return std::chrono::steady_clock::now() - start_;
  }
  [[nodiscard]] double nanoseconds_per(std::uint64_t count) const {
    return static_cast<double>(elapsed().count()) / static_cast<double>(count);
  }
  [[nodiscard]] double milliseconds() const {
    return std::chrono::duration<double, std::milli>(elapsed()).count();
  }

 private:
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

/// User and system time of the whole process so far.
double cpu_nanoseconds();

double resident_bytes();

/// The value of an environment variable, or nothing if it is not set.
std::string_view setting(const char* variable);

/// The count in an environment variable, or that of the CPUs if it is not set.
unsigned processor_count(const char* variable);

}  // namespace bench
