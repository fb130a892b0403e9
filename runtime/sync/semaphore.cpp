#include "weft/semaphore.hpp"

#include "sync/waiting.hpp"

namespace weft {

bool semaphore::acquire_by(std::int64_t deadline) noexcept {
  detail::acquire(queue_.lock);
  const bool available = count_ > 0;
  if (available) --count_;
  if (available || deadline <= 0) {
    detail::release(queue_.lock);
    return available;
  }
  detail::waiter self;
  return wait_in(queue_.waiters, self, queue_.lock, {deadline}) == detail::wait_status::done;
}

void semaphore::release(std::ptrdiff_t count) noexcept {
  detail::waiter_list served;
  detail::acquire(queue_.lock);
  if (count < 0 || count > max() - count_) {
    detail::fatal("semaphore: release(%td) is negative, or overflows the count", count);
  }
  for (; count > 0; --count) {
    detail::waiter* next = detail::claim_first(queue_.waiters);
    if (next == nullptr) break;
    detail::push_back(served, *next);
  }
  count_ += count;
  detail::release(queue_.lock);
  detail::wake_all(served);
}

}  // namespace weft
