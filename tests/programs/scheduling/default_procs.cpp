// The number of Ps follows the CPU affinity and the tightest cgroup quota. The program's own fopen
// stands in for libc's, and leads the runtime to a tree of control files that the test makes.
//
// RUN: %managed %s -o %t
// RUN: %t %t.root

#include <dlfcn.h>
#include <sched.h>
#include <sys/wait.h>

#include <filesystem>
#include <fstream>
#include <map>
#include <string>

#include "harness.hpp"

namespace {

const char* root = "";
int allowed_cpus = 0;

using files = std::map<std::string, std::string>;

// The runtime reads its settings once, so each case has a process of its own.
int procs_with(int cpus, const files& tree) {
  std::filesystem::remove_all(root);
  for (const auto& [name, text] : tree) {
    const std::filesystem::path path = root + name;
    std::filesystem::create_directories(path.parent_path());
    std::ofstream(path) << text;
  }
  allowed_cpus = cpus;
  if (fork() == 0) _exit(weft::max_procs());
  int status = 0;
  REQUIRE(wait(&status) > 0 && WIFEXITED(status));
  return WEXITSTATUS(status);
}

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)

extern "C" FILE* fopen(const char* path, const char* mode) {
  const auto real = reinterpret_cast<decltype(&fopen)>(dlsym(RTLD_NEXT, "fopen"));
  const bool is_control_file = std::string_view(path).find("cgroup") != std::string_view::npos;
  return real(((is_control_file && *mode == 'r' ? root : "") + std::string(path)).c_str(), mode);
}

extern "C" int sched_getaffinity(pid_t, std::size_t size, cpu_set_t* mask) noexcept {
  CPU_ZERO_S(size, mask);
  for (int cpu = 0; cpu < allowed_cpus; ++cpu) CPU_SET_S(20UL * cpu, size, mask);
  return 0;
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name)

int main(int, char** argv) {
  unsetenv("WEFT_MAXPROCS");
  root = argv[1];
  const std::string groups = "/proc/self/cgroup";
  const std::string top = "/sys/fs/cgroup";
  REQUIRE(procs_with(96, {}) == 96);
  REQUIRE(procs_with(16, {{groups, "0::/a\n"}, {top + "/a/cpu.max", "max 100000\n"}}) == 16);
  REQUIRE(procs_with(16, {{groups, "0::/a\n"}, {top + "/a/cpu.max", "250000 100000\n"}}) == 3);
  REQUIRE(procs_with(2, {{groups, "0::/a\n"}, {top + "/a/cpu.max", "800000 100000\n"}}) == 2);
  REQUIRE(procs_with(16, {{groups, "0::/a/b\n"},
                          {top + "/a/b/cpu.max", "800000 100000\n"},
                          {top + "/a/cpu.max", "400000 100000\n"}}) == 4);
  // A container sees its own group at the top.
  REQUIRE(procs_with(16, {{groups, "0::/a/b\n"}, {top + "/cpu.max", "5000 100000\n"}}) == 1);
  REQUIRE(procs_with(16, {{groups, "5:cpuset:/c\n4:cpu,cpuacct:/a\n"},
                          {top + "/cpu/a/cpu.cfs_quota_us", "500000\n"},
                          {top + "/cpu/a/cpu.cfs_period_us", "100000\n"},
                          {top + "/cpu/cpu.cfs_quota_us", "-1\n"}}) == 5);
}
