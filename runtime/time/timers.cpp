// An entry does not know its place in the heap, since keeping that up to date would touch a cold
// stack at every level. Instead a timer that can be cancelled points at a cell, and cancelling only
// empties the cell. Such entries go when they reach the top, or when they are half of the heap.

#include "time/timers.hpp"

#include <algorithm>
#include <functional>
#include <span>
#include <utility>

#include "sync/blocked_call.hpp"

namespace weft::detail {
namespace {

constexpr std::size_t least_capacity = 64;
/// Half of a run queue, so that a batch seldom overflows one.
constexpr std::size_t largest_batch = 128;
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

void timer_queue::push(entry added) {
  if (size_ == capacity_) resize(std::max(least_capacity, 2 * capacity_));
  entries_[size_++] = added;
  std::ranges::push_heap(entries_, entries_ + size_, std::greater{}, &entry::deadline);
  earliest_.store(entries_->deadline, std::memory_order_relaxed);
}

timer_queue::entry timer_queue::pop() {
  std::ranges::pop_heap(entries_, entries_ + size_, std::greater{}, &entry::deadline);
  return entries_[--size_];
}

void timer_queue::tidy() {
  if (cancelled_ > least_capacity && 2 * cancelled_ > size_) {
    const auto removed = std::ranges::remove_if(entries_, entries_ + size_, [](const entry& each) {
      return each.is_cancelled() && each.fire() == nullptr;
    });
    size_ -= removed.size();
    cancelled_ = 0;
    std::ranges::make_heap(entries_, entries_ + size_, std::greater{}, &entry::deadline);
  }
  for (; cancelled_ != 0 && entries_->is_cancelled(); --cancelled_) static_cast<void>(pop().fire());
  if (capacity_ > least_capacity && size_ < capacity_ / 8) resize(capacity_ / 2);
  earliest_.store(size_ != 0 ? entries_->deadline : forever, std::memory_order_relaxed);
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
  while (size_ != 0 && entries_->deadline <= now && due.size() < largest_batch) {
    const entry first = pop();
    if (first.is_cancelled()) --cancelled_;
    if (goroutine* woken = first.fire()) {
      woken->change_state(goroutine_state::waiting, goroutine_state::runnable);
      due.push_back(*woken);
    }
  }
  tidy();
  return due;
}

}  // namespace weft::detail
