// A P's own queue of runnable goroutines: a ring that its owner fills and anyone may take from.
#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdint>

#include "sched/goroutine.hpp"

namespace weft::detail {

class run_queue {
 public:
  static constexpr std::uint32_t capacity = 256;

  /// Any thread. The answer may be stale at once.
  [[nodiscard]] std::uint32_t size() const {
    const std::uint32_t head = head_.load(std::memory_order_acquire);
    return tail_.load(std::memory_order_acquire) - head;
  }

  /// Any thread. It may be shown goroutines that have been taken.
  bool any_of(bool (*test)(goroutine*)) const {
    const std::uint32_t head = head_.load(std::memory_order_acquire);
    for (std::uint32_t left = std::min(size(), capacity); left != 0; --left) {
      if (test(slots_[(head + left - 1) % capacity].load(std::memory_order_relaxed))) return true;
    }
    return false;
  }

  /// The owner only. False if it is full.
  bool push(goroutine& added) {
    const std::uint32_t tail = tail_.load(std::memory_order_relaxed);
    // Pairs with the takers' release: they have finished reading the slot that is reused here.
    if (tail - head_.load(std::memory_order_acquire) == capacity) return false;
    slot(tail).store(&added, std::memory_order_relaxed);
    // Pairs with the takers' acquire of the tail.
    tail_.store(tail + 1, std::memory_order_release);
    return true;
  }

  /// The owner only.
  goroutine* pop() {
    std::uint32_t head = head_.load(std::memory_order_acquire);
    while (head != tail_.load(std::memory_order_relaxed)) {
      goroutine* taken = slot(head).load(std::memory_order_relaxed);
      if (head_.compare_exchange_weak(head, head + 1, std::memory_order_acq_rel)) return taken;
    }
    return nullptr;
  }

  /// The same, while no other thread can be taking.
  goroutine* pop_alone() {
    const std::uint32_t head = head_.load(std::memory_order_relaxed);
    if (head == tail_.load(std::memory_order_relaxed)) return nullptr;
    head_.store(head + 1, std::memory_order_relaxed);
    return slot(head).load(std::memory_order_relaxed);
  }

  using batch = std::array<goroutine*, capacity / 2>;

  /// Any thread. Takes the older half, rounded up, and says how many that was.
  std::uint32_t take_half(batch& taken) {
    for (;;) {
      std::uint32_t head = head_.load(std::memory_order_acquire);
      const std::uint32_t size = tail_.load(std::memory_order_acquire) - head;
      if (size == 0) return 0;
      if (size > capacity) continue;  // The head was read long before the tail.
      const std::uint32_t count = size - size / 2;
      // These may be overwritten meanwhile, but then the head has moved and the exchange fails.
      for (std::uint32_t index = 0; index < count; ++index) {
        taken[index] = slot(head + index).load(std::memory_order_relaxed);
      }
      if (head_.compare_exchange_strong(head, head + count, std::memory_order_acq_rel))
        return count;
    }
  }

 private:
  std::atomic<goroutine*>& slot(std::uint32_t position) { return slots_[position % capacity]; }

  /// Positions count up and wrap. Any taker advances the head; only the owner advances the tail.
  std::atomic<std::uint32_t> head_{0};
  std::atomic<std::uint32_t> tail_{0};
  std::array<std::atomic<goroutine*>, capacity> slots_{};
};

}  // namespace weft::detail
