// Text in the standard library: std::regex is mostly headers, and iostreams mostly prebuilt.
#include <cstdint>
#include <regex>
#include <sstream>
#include <string>

#include "workloads.hpp"

namespace bench {
namespace {

std::string write_log(int lines) {
  auto random = repeatable_random();
  std::ostringstream log;
  for (int line = 0; line < lines; ++line) {
    log << "user" << random() % 1000 << "@example.org " << random() % 600 << ' '
        << static_cast<double>(random() % 10'000) / 8 << '\n';
  }
  return log.str();
}

}  // namespace

std::uint64_t match_regex() {
  const std::string log = write_log(2000);
  const std::regex failure(R"((\w+)@([a-z.]+) [45]\d\d (\d+(\.\d+)?))");
  std::uint64_t checksum = 0;
  for (int round = 0; round < 30; ++round) {
    for (std::sregex_iterator match(log.begin(), log.end(), failure), end; match != end; ++match) {
      checksum += match->position(1) + match->length(3);
    }
  }
  return checksum;
}

std::uint64_t use_iostreams() {
  std::uint64_t checksum = 0;
  for (int round = 0; round < 200; ++round) {
    std::istringstream log(write_log(2000));
    std::string user;
    std::uint64_t status = 0;
    double seconds = 0;
    while (log >> user >> status >> seconds) {
      checksum += user.size() + status + static_cast<std::uint64_t>(seconds);
    }
  }
  return checksum;
}

}  // namespace bench
