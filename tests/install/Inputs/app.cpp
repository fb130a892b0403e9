// Finishes only if the loop in spin.c is preempted, so only if that file got the plugin.
#include <cstdio>
#include <weft/weft.hpp>

#include "spin.h"

int main() {
  weft::set_max_procs(1);
  weft::run([] {
    weft::wait_group spinner;
    spinner.go(spin_until_released);
    while (spin_count() == 0) weft::yield();
    release_spinner();
    spinner.wait();
  });
  std::puts(weft::stats().async_preemptions > 0 ? "preempted" : "never preempted");
}
