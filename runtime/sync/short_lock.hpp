// The lock inside every blocking object. While it is free, its word is zero, or the token of the
// solo P that released it; see sched/solo.hpp.
#pragma once

#include "sched/processor.hpp"
#include "weft/detail/waiting.hpp"

namespace weft::detail {

bool try_acquire(short_lock& lock);
void wait_for_lock(short_lock& lock);

/// The holder may be running the program's code, such as a move constructor, which may block. So a
/// long wait for this lock goes through the gate, and the caller may have another P afterwards.
[[gnu::always_inline]] inline void acquire(short_lock& lock) {
  const auto plainly = [&](solo::token own) {
    if (lock.word.load(std::memory_order_acquire) != own) return false;
    lock.word.store(short_lock::taken, std::memory_order_relaxed);
    return true;
  };
  if (processor* own = this_thread().own_processor; own && own->alone.try_alone(plainly)) return;
  std::uint64_t unclaimed = solo::none;
  if (!lock.word.compare_exchange_strong(unclaimed, short_lock::taken, std::memory_order_acquire))
      [[unlikely]] {
    wait_for_lock(lock);
  }
}

/// The lock is not touched after this store, so whoever takes it next may destroy it.
[[gnu::always_inline]] inline void release(short_lock& lock) {
  const processor* own = this_thread().own_processor;
  lock.word.store(own != nullptr ? own->alone.own_token() : solo::none, std::memory_order_release);
}

}  // namespace weft::detail
