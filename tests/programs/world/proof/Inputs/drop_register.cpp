// Copies a map section from standard input to standard output, with one general register, given by
// its DWARF number, taken out of every pointer map.

#include <algorithm>
#include <iostream>
#include <iterator>
#include <string>
#include <vector>
#include <weft/abi/pointer_table.hpp>

#include "basics.h"

namespace {

using namespace weft::abi;

// Clears the place's bit, if it is among the `count` from `first`, in the byte that is next.
void clear_in_next_byte(const byte_reader& rows, unsigned place, unsigned first, unsigned count) {
  if (place - first >= count) return;
  const_cast<std::uint8_t&>(rows.rest().front()) &= ~(1U << (place - first));
}

void drop_from(const function_map& function, unsigned dropped) {
  byte_reader rows(function.pointer_table);
  const std::uint64_t heading = rows.number();
  for (int field = (heading & 1U) != 0 ? 2 : 0; field > 0; --field) rows.number();
  rows.take(heading >> 1U);
  while (!rows.rest().empty()) {
    const std::uint64_t start = rows.number();
    if ((start & row::has_scratch) != 0) {
      clear_in_next_byte(rows, dropped, place::first_scratch, place::scratch_count);
      rows.byte();
    }
    for (bool more = (start & row::has_changes) != 0; more;) {
      const unsigned change = rows.rest().front() & ~row::more;
      if (change < row::toggle) {
        clear_in_next_byte(rows, dropped, place::first_preserved, place::preserved_count);
      }
      more = (rows.byte() & row::more) != 0;
      if (change == row::far_toggle) rows.number();
    }
  }
}

}  // namespace

int main(int argc, char** argv) {
  REQUIRE(argc == 2);
  const int number = std::stoi(argv[1]);
  const auto dropped = static_cast<unsigned>(std::ranges::find(place::general_registers, number) -
                                             place::general_registers.begin());
  std::vector<std::uint8_t> section(std::istreambuf_iterator<char>(std::cin), {});
  for (std::span<const std::uint8_t> rest = section; !rest.empty();) {
    const function_map function = read_function_map(rest);
    REQUIRE(function.error == map_error::none);
    drop_from(function, dropped);
    const map_error error = pointer_table(function).for_each_row(
        [&](std::uint64_t, std::uint64_t, const pointer_map& map) {
          REQUIRE(!map.places.has(dropped));
        });
    REQUIRE(error == map_error::none);
    rest = rest.subspan(function.record_size);
  }
  std::ranges::copy(section, std::ostreambuf_iterator<char>(std::cout));
}
