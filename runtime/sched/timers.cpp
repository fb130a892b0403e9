// An entry does not know its place in the heap, since keeping that up to date would touch a cold
// stack at every level. Instead a timer that can be cancelled points at a cell, and cancelling only
// empties the cell. Such entries go when they reach the top, or when they are half of the heap.

#include "sched/timers.hpp"

#include <algorithm>
#include <array>
#include <span>
#include <utility>

#include "sched/blocked_call.hpp"
#include "sched/hooks/observers.hpp"

namespace weft::detail {
namespace {

/// Of each entry in the heap. A level costs a cache miss, however wide it is.
constexpr std::size_t children = 4;
constexpr std::size_t least_capacity = 64;
/// Half of a run queue, so that a batch seldom overflows one.
constexpr std::size_t largest_batch = 128;
/// Waking a thread costs as much as firing dozens of timers. So while a queue with more than this
/// many has them in quick succession, it fires them in bursts.
constexpr std::size_t crowd = 4096;
constexpr nanoseconds time_between_bursts = 200 * microsecond;
constexpr size_class cell_class = class_for(sizeof(blocked_call*));

}  // namespace

struct timer_queue::entry {
  static constexpr std::uintptr_t cell_tag = 1;

  nanoseconds deadline;
  /// A goroutine, or a tagged cell.
  std::uintptr_t target;

  [[nodiscard]] blocked_call** cell() const {
    return (target & cell_tag) != 0 ? reinterpret_cast<blocked_call**>(target - cell_tag) : nullptr;
  }

  [[nodiscard]] bool is_cancelled() const { return cell() != nullptr && *cell() == nullptr; }

  /// Frees the cell, and gives the goroutine that this wakes, if any.
  [[nodiscard]] goroutine* fire() const {
    if (cell() == nullptr) return reinterpret_cast<goroutine*>(target);
    blocked_call* call = *cell();
    free_block(static_cast<void*>(cell()), cell_class);
    if (call == nullptr) return nullptr;
    call->timer_cell = nullptr;
    return call->claim(call) ? call->mark_woken() : nullptr;
  }
};

void timer_queue::resize(std::size_t capacity) {
  auto* moved = static_cast<entry*>(allocate(capacity * sizeof(entry)));
  std::copy_n(entries_, size_, moved);
  if (entries_ != nullptr) deallocate(entries_, capacity_ * sizeof(entry));
  entries_ = moved;
  capacity_ = capacity;
}

void timer_queue::rise(std::size_t hole, entry added) {
  while (hole != 0 && added.deadline < entries_[(hole - 1) / children].deadline) {
    entries_[hole] = entries_[(hole - 1) / children];
    hole = (hole - 1) / children;
  }
  entries_[hole] = added;
}

void timer_queue::push(entry added) {
  if (size_ == capacity_) resize(std::max(least_capacity, 2 * capacity_));
  rise(size_++, added);
  publish_earliest();
}

void timer_queue::publish_earliest() {
  const nanoseconds earliest = size_ != 0 ? std::max(entries_->deadline, next_burst_) : forever;
  earliest_.store(earliest, std::memory_order_relaxed);
}

timer_queue::entry timer_queue::pop() {
  const entry first = entries_[0];
  const entry last = entries_[--size_];
  const auto sooner = [heap = entries_](std::size_t one, std::size_t other) {
    return __builtin_unpredictable(heap[other].deadline < heap[one].deadline) ? other : one;
  };
  // The last entry belongs near the bottom, so the hole goes all the way down first. That takes no
  // branch which depends on a deadline, unlike std::pop_heap.
  std::size_t hole = 0;
  for (std::size_t child = 1; child < size_; child = children * hole + 1) {
    for (std::size_t each = 0; each <= children; ++each) {
      __builtin_prefetch(entries_ + children * (child + each) + 1);
    }
    const auto sibling = [child, end = size_ - 1](std::size_t step) {
      return std::min(child + step, end);
    };
    const std::size_t next = sooner(sooner(child, sibling(1)), sooner(sibling(2), sibling(3)));
    entries_[hole] = entries_[next];
    hole = next;
  }
  rise(hole, last);
  return first;
}

void timer_queue::tidy() {
  if (cancelled_ > least_capacity && 2 * cancelled_ > size_) {
    const auto removed = std::ranges::remove_if(entries_, entries_ + size_, [](const entry& each) {
      return each.is_cancelled() && each.fire() == nullptr;
    });
    size_ -= removed.size();
    cancelled_ = 0;
    for (std::size_t index = 1; index < size_; ++index) rise(index, entries_[index]);
  }
  for (; cancelled_ != 0 && entries_->is_cancelled(); --cancelled_) static_cast<void>(pop().fire());
  if (capacity_ > least_capacity && size_ < capacity_ / 8) resize(capacity_ / 2);
  publish_earliest();
}

void timer_queue::add(nanoseconds deadline, goroutine& sleeper) {
  const scoped_lock guard(lock_);
  push({deadline, reinterpret_cast<std::uintptr_t>(&sleeper)});
}

void timer_queue::add(nanoseconds deadline, blocked_call& call) {
  call.timer_cell = static_cast<blocked_call**>(allocate_block(cell_class));
  *call.timer_cell = &call;
  const scoped_lock guard(lock_);
  push({deadline, reinterpret_cast<std::uintptr_t>(call.timer_cell) + entry::cell_tag});
}

void timer_queue::cancel(blocked_call& call) {
  const scoped_lock guard(lock_);
  if (call.timer_cell == nullptr) return;
  *call.timer_cell = nullptr;
  ++cancelled_;
  tidy();
}

goroutine_list timer_queue::take_due(nanoseconds now) {
  goroutine_list due;
  if (earliest() > now) return due;
  const scoped_lock guard(lock_);
  // The sleepers have gone cold. Each step asks for the memory that the next will need.
  std::array<entry, largest_batch> batch;
  std::size_t count = 0;
  for (; size_ != 0 && entries_->deadline <= now && count < batch.size(); ++count) {
    batch[count] = pop();
    __builtin_prefetch(reinterpret_cast<void*>(batch[count].target), 1);
  }
  for (const entry& each : std::span(batch).first(count)) {
    if (each.is_cancelled()) --cancelled_;
    if (goroutine* woken = each.fire()) {
      woken->change_state(goroutine_state::waiting, goroutine_state::runnable);
      observe_wake(*woken, waker::timer);
      woken->prefetch_stack();
      due.push_back(*woken);
    }
  }
  const bool dense = size_ > crowd && entries_->deadline < now + time_between_bursts / 8;
  next_burst_ = dense && count < batch.size() ? now + time_between_bursts : 0;
  tidy();
  return due;
}

}  // namespace weft::detail
