// Finding every goroutine. No list is kept: they are all in the allocator's blocks of one class.
#pragma once

#include <span>

#include "sched/goroutine.hpp"
#include "stack/blocks.hpp"

namespace weft::detail {

/// Calls `visit` with every block that may be a goroutine, whatever is in it.
template <typename Visit>
void for_each_block(Visit visit) {
  for_each_goroutine_span(
      [](void* data, std::span<const std::byte> blocks) {
        const auto* first = reinterpret_cast<const goroutine*>(blocks.data());
        for (const goroutine& each : std::span(first, blocks.size() / sizeof(goroutine))) {
          (*static_cast<Visit*>(data))(each);
        }
      },
      &visit);
}

/// Whether the block holds a goroutine that has been started and has not ended.
inline bool is_alive(const goroutine& block) {
  const goroutine_state state = block.state.load(std::memory_order_acquire);
  return state != goroutine_state::created && state != goroutine_state::finished;
}

}  // namespace weft::detail
