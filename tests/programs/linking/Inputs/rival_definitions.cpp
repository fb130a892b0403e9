#include "rival_definitions.hpp"

extern "C" {

const char* weak_in_managed() { return use_huge_frame(1) == 1 ? "foreign override" : "wrong"; }
[[gnu::weak]] const char* weak_in_foreign() { return "foreign default"; }
const char* call_weak_in_foreign() { return weak_in_foreign(); }
const char* wrapped() { return "real"; }
int __wrap_getppid() { return -use_huge_frame(5); }

}  // extern "C"

inline_addresses addresses_in_foreign_code() {
  return {&inline_huge_frame, inline_static(), &inline_spin};
}
