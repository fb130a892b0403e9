// Building, printing and parsing with nlohmann-json.
#include <cstdint>
#include <functional>
#include <string>

#include <nlohmann/json.hpp>

#include "workloads.hpp"

namespace bench {

std::uint64_t round_trip_json() {
  auto random = repeatable_random();
  nlohmann::json users;
  for (int id = 0; id < 1000; ++id) {
    users.push_back({{"id", id},
                     {"name", "user number " + std::to_string(random())},
                     {"score", static_cast<double>(random()) / 1000},
                     {"history", {random() % 100, nullptr, {{"active", id % 3 == 0}}}}});
  }
  std::uint64_t checksum = 0;
  for (int round = 0; round < 100; ++round) {
    const std::string text = users.dump();
    users = nlohmann::json::parse(text);
    checksum += std::hash<std::string>{}(text);
  }
  return checksum;
}

}  // namespace bench
