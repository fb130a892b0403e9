// Ordinary C++ that knows nothing of Weft. The tour builds it with the plugin and without.
#pragma once

#include <string>

namespace tour {

constexpr int json_report_count = 100;

/// Makes up a list of orders from `seed`, parses it with nlohmann-json, and prints it with totals.
std::string json_report(int seed);

}  // namespace tour
