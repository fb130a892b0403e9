// The parts of a blocking object that must be visible for it to live on a caller's stack. Only the
// runtime touches them.
#pragma once

#include <atomic>

namespace weft::detail {

struct waiter;

/// Callers that are blocked, oldest first.
struct waiter_list {
  waiter* first = nullptr;
  waiter* last = nullptr;
};

/// A lock that is held for a few instructions.
struct short_lock {
  std::atomic<bool> taken{false};
};

}  // namespace weft::detail
