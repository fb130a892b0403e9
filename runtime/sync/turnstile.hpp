#pragma once

#include "sync/waiting.hpp"

namespace weft::detail {

/// Lets one goroutine at a time through for each key, and parks the rest in order.
///
/// Goroutines pass one to wait for a native lock. Only the one in front then blocks a thread, so
/// threads do not pile up behind a lock whose holder has been preempted.
class turnstile {
 public:
  explicit turnstile(const void* key);
  ~turnstile();
  turnstile(const turnstile&) = delete;
  turnstile& operator=(const turnstile&) = delete;

  /// In its bucket's list, while it is in front.
  turnstile* next = nullptr;
  turnstile* previous = nullptr;

 private:
  const void* key_;
  waiter_list behind_;
};

}  // namespace weft::detail
