// Random pointer tables come out of the decoder as they went into the plugin's encoder, and no
// record that has been cut short is taken for a whole one. The argument is the seed.
//
// RUN: %clangxx -std=c++20 -O1 -fsanitize=address,undefined -fno-sanitize-recover=all \
// RUN:   -I%include %s -o %t
// RUN: %t 1

#include <map>
#include <random>
#include <string>
#include <vector>
#include <weft/abi/pointer_table.hpp>

#include "../../clang-plugin/machine/pointer_encoding.hpp"
#include "../programs/Inputs/basics.h"

namespace {

using namespace weft::abi;
using namespace weft::plugin;

struct description {
  std::uint64_t size = 0;
  realignment realigned;
  std::vector<stack_slot> slots;
  /// The places from each offset on.
  std::map<std::uint64_t, place_set> rows;
};

class generator {
 public:
  explicit generator(unsigned seed) : random_(seed) {}

  description next() {
    description made;
    if (up_to(2) == 0) made.realigned = {std::uint64_t{16} << up_to(3), word_size * up_to(3)};
    unsigned tracked = 0;
    std::int64_t offset = -static_cast<std::int64_t>(up_to(28));
    for (std::uint64_t left = up_to(8); left > 0; --left) {
      const bool is_tracked = random_() % 4 != 0;
      made.slots.push_back({offset, is_tracked ? 1 : 1 + up_to(20), is_tracked});
      tracked += is_tracked ? 1 : 0;
      offset += static_cast<std::int64_t>(1 + up_to(16));
    }

    place_set places;
    for (std::uint64_t left = 1 + up_to(6); left > 0; --left) {
      for (std::uint64_t changes = up_to(4); changes > 0; --changes) {
        const unsigned chosen = random_() % (random_() % 2 == 0 ? place::count : place::first_word);
        if (chosen < place::first_word + tracked || chosen >= place::second_bank) {
          places.toggle(chosen);
        }
      }
      made.rows[made.size] = places;
      made.size += 1 + up_to(24);
    }
    return made;
  }

 private:
  /// Below 2 to that power, with each length as likely as any other.
  std::uint64_t up_to(unsigned bits) {
    return random_() % (std::uint64_t{1} << random_() % (bits + 1));
  }

  std::mt19937_64 random_;
};

std::vector<std::uint8_t> encode(const description& function) {
  std::string body;
  // The size, the flags, the frame and the length of the unsafe ranges.
  for (const std::uint64_t field : {function.size, {}, {}, {}}) append_number(body, field);
  const std::int64_t origin = function.slots.empty() ? 0 : function.slots.front().offset;
  body += encode_slots(function.slots, origin, function.realigned);
  std::pair<std::uint64_t, place_set> previous;
  for (const auto& [begin, places] : function.rows) {
    const encoded_row encoded = encode_row(previous.second, places);
    append_number(body, (begin - previous.first) << row::kind_bits | encoded.kind);
    body += encoded.bytes;
    previous = {begin, places};
  }
  std::string record{static_cast<char>(map_version), 0, 0, 0, 0};
  append_number(record, body.size());
  record += body;
  return {record.begin(), record.end()};
}

void check(const description& function) {
  const std::vector<std::uint8_t> record = encode(function);
  const function_map decoded = read_function_map(record);
  REQUIRE(decoded.error == map_error::none && decoded.record_size == record.size());

  const pointer_table table(decoded);
  std::map<std::uint64_t, place_set> rows;
  const map_error error =
      table.for_each_row([&](std::uint64_t begin, std::uint64_t end, const pointer_map& map) {
        rows[begin] = map.places;
        REQUIRE(table.at(begin).places == map.places && table.at(end - 1).places == map.places);
      });
  REQUIRE(error == map_error::none && rows == function.rows);

  std::vector<stack_slot> slots;
  table.at(0).for_each_listed_slot([&](const stack_slot& slot) { slots.push_back(slot); });
  REQUIRE(slots == function.slots && table.at(0).realigned == function.realigned);

  for (std::size_t size = 0; size < record.size(); ++size) {
    REQUIRE(read_function_map({record.data(), size}).error == map_error::truncated);
  }
}

}  // namespace

int main(int argc, char** argv) {
  REQUIRE(argc == 2);
  generator functions(std::stoul(argv[1]));
  for (int count = 0; count < 2000; ++count) check(functions.next());
}
