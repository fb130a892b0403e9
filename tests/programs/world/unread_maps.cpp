// A program starts, and runs goroutines, without reading its maps. Here any read would fault: the
// section is made inaccessible before the first constructor runs.
//
// RUN: %managed %s -Wl,-T,%S/Inputs/maps_apart.ld -o %t
// RUN: env WEFT_DEBUG=asyncpreemptoff=1 %t
// RUN: env WEFT_DEBUG=asyncpreemptoff=1 not --crash %t stop

#include <sys/mman.h>

#include "harness.hpp"

extern "C" char maps_begin[], maps_end[];

namespace {

void hide_maps() { REQUIRE(mprotect(maps_begin, maps_end - maps_begin, PROT_NONE) == 0); }

[[gnu::used, gnu::section(".preinit_array")]] void (*const before_constructors)() = hide_maps;

}  // namespace

int main(int argc, char** /*argv*/) {
  weft::run([&] {
    const weft::chan<int> numbers;
    weft::go([=] { numbers.send(use_huge_frame(1)); });
    REQUIRE(numbers.recv() == 1);
    // A stop does read them.
    if (argc > 1)
      weft::stop_the_world([](weft::world& world) { world.for_each_root([](void*) {}); });
  });
}
