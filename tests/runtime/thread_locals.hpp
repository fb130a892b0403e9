// Variables that one managed file defines and another uses.
#pragma once

#include <string>
#include <weft/weft.hpp>

namespace weft_test {

extern thread_local int external_number;        // Starts as 11.
extern thread_local std::string external_text;  // Starts as "external".
WEFT_PER_THREAD extern thread_local int external_per_thread;
inline thread_local int inline_number = 12;

template <class Value>
thread_local Value templated = 13;

inline int& local_of_inline_function() {
  thread_local int number = 14;
  return number;
}

struct variable_addresses {
  const void* number = &external_number;
  const void* text = &external_text;
  const void* per_thread = &external_per_thread;
  const void* inlined = &inline_number;
  const void* instantiated = &templated<int>;
  const void* local = &local_of_inline_function();

  bool operator==(const variable_addresses&) const = default;
};

variable_addresses addresses_in_defining_file();

}  // namespace weft_test
