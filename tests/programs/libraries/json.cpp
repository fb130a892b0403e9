// 100 goroutines parse and print JSON with nlohmann-json, and match a plain build.
//
// RUN: %compare(100)

#include <nlohmann/json.hpp>
#include <string>

#include "workload.h"

namespace {

using nlohmann::json;

std::string document(int seed) {
  std::string text = R"({"name": "caf\u00e9 \ud83d\ude00", "items": [)";
  for (int index = 0; index < 40; ++index) {
    const std::string number = std::to_string(seed * 1009 + index);
    text += R"({"id": )" + number;
    text += R"(, "ratio": )" + number + R"(.25e-3, "tags": [true, null]},)";
  }
  // Printing and copying recurse once for each level.
  return text + std::string(seed + 1, '[') + std::string(seed + 1, ']') + "]}";
}

}  // namespace

void workload(int seed, FILE* report) {
  const std::string text = document(seed);
  // The callback keeps the parse going until other goroutines have had the P.
  const json parsed = json::parse(text, [](int depth, json::parse_event_t event, json&) {
    if (depth == 1 && event == json::parse_event_t::array_end) spin_until_tick();
    return true;
  });
  json copy = parsed;
  copy["seed"] = seed;
  REQUIRE(json::parse(copy.dump(2)) == copy);
  fprintf(report, "%s\n", copy.dump().c_str());
  try {
    copy = json::parse(text.substr(0, 20 + seed * 7));
  } catch (const json::parse_error& error) {
    fprintf(report, "%s\n", error.what());
  }
}
