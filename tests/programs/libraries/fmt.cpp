// {fmt}: managed templates that call, and are called by, the prebuilt library.
//
// RUN: %compare(32, -lfmt)

#include <fmt/format.h>

#include <cmath>

#include "workload.h"

namespace {

struct slow {
  int value;
};

}  // namespace

// The library calls this back.
template <>
struct fmt::formatter<slow> : formatter<string_view> {
  auto format(slow item, format_context& context) const {
    block();
    spin_until_tick();
    return formatter<string_view>::format(to_string(item.value), context);
  }
};

void workload(int seed, FILE* report) {
  for (int index = 0; index < 50; ++index) {
    const double number = std::pow(1.37, seed + index) / 7;
    fmt::print(report, "{0} {0:.30e} {0:a} {1:#b} {2:*^20} {3}\n", number, seed * index, "größe",
               fmt::to_string(static_cast<long double>(number) / 3));
  }
  fmt::print(report, "{:>8}|{}\n", slow{seed}, static_cast<__int128_t>(seed) << 100);
  try {
    fmt::print(report, fmt::runtime("{:d}"), "text");
  } catch (const fmt::format_error& error) {
    fmt::print(report, "{}\n", error.what());
  }
}
