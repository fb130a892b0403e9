// A libFuzzer target for the decoders in weft/abi. The test runs it for a moment, from real
// records. For a longer search, run the same program on the same folder with -max_total_time=600.
//
// RUN: rm -rf %t.corpus && mkdir %t.corpus
// RUN: %weftxx -O2 -c %S/Inputs/frames.cpp -o %t.o
// RUN: llvm-objcopy --dump-section=.weft_maps=%t.corpus/records %t.o
// RUN: %clangxx -std=c++20 -O1 -g -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all \
// RUN:   -I%include %s -o %t
// RUN: %t -seed=1 -runs=30000 -artifact_prefix=%t. %t.corpus

#include <cstdlib>
#include <weft/abi/frame_rules.hpp>
#include <weft/abi/pointer_table.hpp>

namespace {

using namespace weft::abi;

void require(bool condition) {
  if (!condition) std::abort();
}

// The runtime's look-ups must agree with the listing that weft-maps has checked.
void read_tables(const function_map& function) {
  function.for_each_unsafe_range([&](const unsafe_range& range) {
    require(range.begin < range.end && range.end <= function.function_size);
    require(function.unsafe_at(range.begin) == range.reason && !name_of(range.reason).empty());
  });

  const pointer_table table(function);
  std::uint64_t covered = 0;
  const map_error error =
      table.for_each_row([&](std::uint64_t begin, std::uint64_t end, const pointer_map& map) {
        require(begin == covered && begin < end);
        require(table.at(begin).places == map.places && table.at(end - 1).places == map.places);
        covered = end;
      });
  require(error != map_error::none || covered == function.function_size);

  // The runtime does not check a table first.
  const pointer_map last = table.at(function.function_size);
  static_cast<void>(last.general_registers() + last.vector_registers() + last.dynamic_area_end());
  last.for_each_slot([&](const stack_slot& slot) {
    static_cast<void>(last.address_of(std::uintptr_t{1} << 40U, slot.offset));
  });
}

}  // namespace

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's name.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  for (std::span rest(data, size); !rest.empty();) {
    const function_map function = read_function_map(rest);
    if (function.error != map_error::none) break;
    require(function.record_size != 0 && function.record_size <= rest.size());
    read_tables(function);
    rest = rest.subspan(function.record_size);
  }
  frame_interpreter(size, 1, -word_size).run(byte_reader({data, size}));
  return 0;
}
