// A program that knows nothing of Weft loads two libraries that share its shared runtime.
//
// RUN: %once %foreign %s -o %t
// RUN: %managed -shared -fPIC %inputs/uses_weft.cpp -o %t.first.so
// RUN: cp %t.first.so %t.second.so
// RUN: %run %t %t.first.so %t.second.so

#include "loaded_library.hpp"

int main(int count, char** arguments) {
  REQUIRE(count == 3);
  // The runtime's threads outlive the first round's libraries.
  for (int round = 0; round < 2; ++round) {
    const loaded_library first(arguments[1]);
    const loaded_library second(arguments[2]);
    first.find<void()>("run_goroutines")();
    second.find<void()>("run_goroutines")();
    // In this program, libc's `signal` comes before the runtime's in the search order.
    first.find<void()>("handle_signal")();
    REQUIRE(second.find<unsigned long()>("current_goroutine")() == 0);
  }
  usleep(20'000);
}
