#include "precompiled.hpp"

#include <cassert>

int main() {
  weft::run([] {
    own = 1;
    assert(weft::run([] { return own; }) == 0);

    // The C++ library's compiled half reads the thread_locals that this sets.
    std::once_flag flag;
    std::call_once(flag, [] { ++threads; });
    assert(threads == 1);
    publish();
  });
}
