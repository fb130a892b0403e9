#pragma once

#include "sched/roots.hpp"
#include "world/stack_walk.hpp"

namespace weft::detail {

/// Reports a stopped goroutine's registers and frames.
void report_stack(const position& where, scan kind, place_cache& cache, root_sink& sink);

}  // namespace weft::detail
