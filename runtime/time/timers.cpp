#include "time/timers.hpp"

#include <algorithm>
#include <functional>

namespace weft::detail {
namespace {

constexpr std::size_t least_capacity = 64;
/// Half of a run queue, so that a batch seldom overflows one.
constexpr std::size_t largest_batch = 128;

}  // namespace

void timer_queue::resize(std::size_t capacity) {
  auto* moved = static_cast<entry*>(allocate(capacity * sizeof(entry)));
  std::copy_n(entries_, size_, moved);
  if (entries_ != nullptr) deallocate(entries_, capacity_ * sizeof(entry));
  entries_ = moved;
  capacity_ = capacity;
}

void timer_queue::add(nanoseconds deadline, goroutine& sleeper) {
  const scoped_lock guard(lock_);
  if (size_ == capacity_) resize(std::max(least_capacity, 2 * capacity_));
  entries_[size_++] = {deadline, &sleeper};
  std::ranges::push_heap(entries_, entries_ + size_, std::greater{}, &entry::deadline);
  earliest_.store(entries_->deadline, std::memory_order_relaxed);
}

goroutine_list timer_queue::take_due(nanoseconds now) {
  goroutine_list due;
  if (earliest() > now) return due;
  const scoped_lock guard(lock_);
  while (size_ != 0 && entries_->deadline <= now && due.size() < largest_batch) {
    entries_->sleeper->change_state(goroutine_state::waiting, goroutine_state::runnable);
    due.push_back(*entries_->sleeper);
    std::ranges::pop_heap(entries_, entries_ + size_--, std::greater{}, &entry::deadline);
  }
  if (capacity_ > least_capacity && size_ < capacity_ / 8) resize(capacity_ / 2);
  earliest_.store(size_ != 0 ? entries_->deadline : forever, std::memory_order_relaxed);
  return due;
}

}  // namespace weft::detail
