// weft-tour-plain: the tour's JSON reports, with no plugin and no goroutines.
#include <iostream>

#include "json_report.hpp"

int main() {
  for (int seed = 0; seed < tour::json_report_count; ++seed) std::cout << tour::json_report(seed);
}
