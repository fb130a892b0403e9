#include "os/cpu_count.hpp"

#include <sched.h>

#include <algorithm>
#include <array>
#include <climits>
#include <cstdio>
#include <cstdlib>
#include <cstring>

namespace weft::detail {
namespace {

constexpr long unlimited = INT_MAX;

/// The first two numbers in a control file. A word such as "max" reads as zero.
std::array<long, 2> read_numbers(const char* mount, const char* group, const char* file) {
  std::array<char, PATH_MAX> path{};
  std::snprintf(path.data(), path.size(), "%s%s/%s", mount, group, file);
  std::FILE* stream = std::fopen(path.data(), "re");
  if (stream == nullptr) return {};
  std::array<char, 64> line{};
  std::fgets(line.data(), line.size(), stream);
  std::fclose(stream);
  char* rest = nullptr;
  const long first = std::strtol(line.data(), &rest, 10);
  return {first, std::strtol(rest, nullptr, 10)};
}

long whole_cpus(long quota, long period) {
  return quota > 0 && period > 0 ? (quota + period - 1) / period : unlimited;
}

long unified_quota(const char* group) {
  const auto [quota, period] = read_numbers("/sys/fs/cgroup", group, "cpu.max");
  return whole_cpus(quota, period);
}

long version_one_quota(const char* group) {
  return whole_cpus(read_numbers("/sys/fs/cgroup/cpu", group, "cpu.cfs_quota_us")[0],
                    read_numbers("/sys/fs/cgroup/cpu", group, "cpu.cfs_period_us")[0]);
}

/// Every ancestor's quota binds too. In a container, only the top of the path may be mounted.
long tightest_quota(char* group, long (*quota_of)(const char*)) {
  long cpus = quota_of(group);
  while (char* last_slash = std::strrchr(group, '/')) {
    *last_slash = '\0';
    cpus = std::min(cpus, quota_of(group));
  }
  return cpus;
}

bool lists_cpu_controller(char* controllers) {
  while (const char* name = strsep(&controllers, ",")) {
    if (std::strcmp(name, "cpu") == 0) return true;
  }
  return false;
}

long cgroup_cpus() {
  std::FILE* groups = std::fopen("/proc/self/cgroup", "re");
  if (groups == nullptr) return unlimited;
  long cpus = unlimited;
  std::array<char, PATH_MAX> line{};
  // Each line is HIERARCHY:CONTROLLERS:PATH, with no controllers for cgroup v2.
  while (std::fgets(line.data(), line.size(), groups) != nullptr) {
    char* rest = line.data();
    strsep(&rest, ":");
    char* controllers = strsep(&rest, ":");
    char* group = strsep(&rest, "\n");
    if (group == nullptr) continue;
    if (*controllers == '\0') {
      cpus = std::min(cpus, tightest_quota(group, unified_quota));
    } else if (lists_cpu_controller(controllers)) {
      cpus = std::min(cpus, tightest_quota(group, version_one_quota));
    }
  }
  std::fclose(groups);
  return cpus;
}

long affinity_cpus() {
  // Room for the 8,192 CPUs that Linux can be built for.
  std::array<cpu_set_t, 8> mask{};
  if (sched_getaffinity(0, sizeof mask, mask.data()) != 0) return 1;
  return CPU_COUNT_S(sizeof mask, mask.data());
}

}  // namespace

int available_cpus() { return static_cast<int>(std::min(affinity_cpus(), cgroup_cpus())); }

}  // namespace weft::detail
