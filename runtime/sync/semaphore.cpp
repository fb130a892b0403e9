#include "weft/semaphore.hpp"

#include "sync/waiting.hpp"

namespace weft {

bool semaphore::acquire_by(std::int64_t deadline) noexcept {
  detail::acquire(queue_.lock);
  bool acquired = count_ > 0;
  if (acquired) --count_;
  if (acquired || deadline <= 0) {
    detail::release(queue_.lock);
  } else {
    detail::note_wait(detail::pause_reason::semaphore);
    detail::waiter self;
    acquired = wait_in(queue_.waiters, self, queue_.lock, {deadline}) == detail::wait_status::done;
  }
  if (acquired) detail::sanitizers::acquire(&count_);
  return acquired;
}

void semaphore::release(std::ptrdiff_t count) noexcept {
  detail::waiter_list served;
  detail::sanitizers::release(&count_);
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
