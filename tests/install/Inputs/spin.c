#include "spin.h"

static _Atomic int released;
static _Atomic long turns;

void spin_until_released(void) {
  while (!released) ++turns;
}

void release_spinner(void) { released = 1; }

long spin_count(void) { return turns; }
