#include "harness.hpp"

#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <ctime>
#include <fstream>
#include <iostream>
#include <string>
#include <thread>

namespace bench {

int run_named(int argc, char** argv, std::initializer_list<workload> workloads, host run) {
  const std::string_view name = argc == 2 ? argv[1] : "";
  const auto* const found = std::ranges::find(workloads, name, &workload::first);
  if (found == workloads.end()) {
    if (argc == 2) std::cerr << "unknown workload '" << name << "'\n";
    std::cerr << "usage: " << argv[0] << " WORKLOAD\nworkloads:";
    for (const workload& known : workloads) std::cerr << ' ' << known.first;
    std::cerr << '\n';
    return 2;
  }
  const result outcome = run(found->second);
  std::cout << std::fixed << outcome.figure << ' ' << outcome.checksum << '\n' << std::flush;
  return 0;
}

double cpu_nanoseconds() { return static_cast<double>(std::clock()) * 1e9 / CLOCKS_PER_SEC; }

double resident_bytes() {
  double mapped_pages = 0;
  double resident_pages = 0;
  std::ifstream("/proc/self/statm") >> mapped_pages >> resident_pages;
  return resident_pages * getpagesize();
}

std::string_view setting(const char* variable) {
  const char* const value = std::getenv(variable);
  return value == nullptr ? "" : value;
}

unsigned processor_count(const char* variable) {
  const std::string value(setting(variable));
  return value.empty() ? std::thread::hardware_concurrency() : std::stoul(value);
}

}  // namespace bench
