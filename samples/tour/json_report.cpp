#include "json_report.hpp"

#include <random>
#include <sstream>
#include <string>

#include <nlohmann/json.hpp>

namespace tour {
namespace {

std::string make_orders(int seed) {
  std::minstd_rand random(seed + 1);
  std::ostringstream text;
  for (int order = 0; order < 200; ++order) {
    text << (order == 0 ? '[' : ',') << R"({"item": "caf\u00e9 )" << random() % 10
         << R"(", "price": )" << random() % 10'000 << R"(e-2, "notes": [null, true, {"table": )"
         << random() % 40 << "}]}";
  }
  text << ']';
  return text.str();
}

}  // namespace

std::string json_report(int seed) {
  const auto orders = nlohmann::json::parse(make_orders(seed));
  auto totals = nlohmann::json::object();
  for (const auto& order : orders) {
    const auto item = order.at("item").get<std::string>();
    totals[item] = totals.value(item, 0.0) + order.at("price").get<double>();
  }
  return nlohmann::json{{"orders", orders}, {"totals", totals}}.dump() + '\n';
}

}  // namespace tour
