// A library that was never meant for goroutines runs in a hundred of them, unedited.
#include <iostream>
#include <string>
#include <vector>

#include <weft/weft.hpp>

#include "json_report.hpp"
#include "scenes.hpp"

namespace tour {

void print_json_reports() {
  std::vector<std::string> reports(json_report_count);
  weft::wait_group reporters;
  for (int seed = 0; seed < json_report_count; ++seed) {
    reporters.go([&reports, seed] { reports[seed] = json_report(seed); });
  }
  reporters.wait();

  const auto stats = weft::stats();
  const auto preemptions = stats.async_preemptions + stats.sync_preemptions;
  for (const std::string& report : reports) std::cout << report;
  std::cout << json_report_count << " goroutines were preempted " << preemptions << " times\n";
  expect(preemptions > 0, "the goroutines are preempted");
}

}  // namespace tour
