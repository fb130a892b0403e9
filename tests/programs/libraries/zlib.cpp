// zlib gives the same bytes, and one long call into it does not stop a ticker.
//
// RUN: %compare(8, -lz)

#include <zlib.h>

#include <cstdlib>
#include <vector>

#include "workload.h"

namespace {

using bytes = std::vector<Bytef>;

// Few distinct letters make the best compression level search for a long time.
bytes random_letters(unsigned state, std::size_t size) {
  bytes text(size);
  for (Bytef& letter : text) {
    state = state * 1664525 + 1013904223;
    letter = "acgt"[state >> 30];
  }
  return text;
}

// Returns how often the ticker ran during the one call that does the work.
int round_trip(const bytes& text, FILE* report) {
  z_stream stream{};
  stream.zalloc = [](void*, uInt count, uInt size) {
    block();
    return std::calloc(count, size);
  };
  stream.zfree = [](void*, void* memory) { std::free(memory); };
  REQUIRE(deflateInit(&stream, Z_BEST_COMPRESSION) == Z_OK);
  bytes packed(deflateBound(&stream, text.size()));
  stream.next_in = const_cast<Bytef*>(text.data());
  stream.avail_in = text.size();
  stream.next_out = packed.data();
  stream.avail_out = packed.size();
  const int first_tick = load(ticks());
  REQUIRE(deflate(&stream, Z_FINISH) == Z_STREAM_END);
  const int ticks_during = load(ticks()) - first_tick;
  REQUIRE(deflateEnd(&stream) == Z_OK);

  bytes unpacked(text.size());
  uLongf size = unpacked.size();
  REQUIRE(uncompress(unpacked.data(), &size, packed.data(), stream.total_out) == Z_OK);
  REQUIRE(unpacked == text);
  fprintf(report, "%lu %lx\n", stream.total_out, crc32(0, packed.data(), stream.total_out));
  return ticks_during;
}

}  // namespace

void workload(int seed, FILE* report) {
  const bool long_call = seed == 0;
  const int ticks_during = round_trip(random_letters(seed, long_call ? 150'000 : 5000), report);
  // A call that kept its P would let one tick by at most, as it returned.
  REQUIRE(!long_call || ticks_during > 2);
}
