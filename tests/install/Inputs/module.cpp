// A library for host.cpp, which uses parts of the runtime that the host does not.
#include <chrono>
#include <cstdint>
#include <weft/weft.hpp>

extern "C" std::uint64_t goroutine_seen_by_module() {
  const weft::chan<int> ready;
  weft::go([=] {
    weft::sleep_for(std::chrono::milliseconds(1));
    ready.send(1);
  });
  return ready.recv() == 1 ? weft::goroutine_id() : 0;
}
