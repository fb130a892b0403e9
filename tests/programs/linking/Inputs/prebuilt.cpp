// The foreign half of probe.cpp.

#include "basics.h"

int prebuilt_huge_frame(int value) { return use_huge_frame(value); }

long prebuilt_call(long (*callback)(long), long value) {
  long result = callback(value);
  escape(&result);
  return result;
}
