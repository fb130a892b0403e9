#pragma once

#include <cstdint>

#include "sched/goroutine.hpp"

namespace weft::detail {

/// For the poller, on the system stack. Adds the goroutines that the event wakes to `woken`.
void deliver_event(std::uint64_t key, std::uint32_t events, goroutine_list& woken);

}  // namespace weft::detail
