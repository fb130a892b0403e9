#include "thread_locals.hpp"

namespace weft_test {

thread_local int external_number = 11;
thread_local std::string external_text = "external";
WEFT_PER_THREAD thread_local int external_per_thread = 0;

variable_addresses addresses_in_defining_file() { return {}; }

}  // namespace weft_test
