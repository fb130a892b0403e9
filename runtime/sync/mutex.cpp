// A mutex is not handed from one waiter to the next, which would cost a switch for every critical
// section. An unlock frees it and wakes one waiter, and while that one is on its way, whoever is
// running may lock and unlock at full speed. The woken waiter marks the mutex contended again if
// others wait, so at most one is on its way at a time.
//
// A waiter that loses that race goes back to the front. If it has waited long by then, the next
// unlock hands the mutex straight to it.

#include "weft/mutex.hpp"

#include "os/clock.hpp"
#include "os/settings.hpp"
#include "sync/waiting.hpp"

namespace weft {
namespace {

constexpr detail::nanoseconds longest_unfair_wait = detail::millisecond;

/// Spinning pays only if the holder can be running, and this P has nothing better to do.
bool is_worth_spinning() {
  const detail::processor* own = detail::this_thread().own_processor;
  return own == nullptr || (!own->has_local_work() && detail::settings.processors > 1);
}

/// What a waiter for a shared_mutex has in its `data`, if it is a writer.
constinit char writer_tag = 0;

bool admits(std::ptrdiff_t holders, bool exclusive) {
  return exclusive ? holders == 0 : holders >= 0;
}

/// Admits waiters from the front for as long as they fit, and releases the lock.
void admit_waiters(detail::wait_queue& queue, std::ptrdiff_t& holders) {
  detail::waiter_list admitted;
  while (queue.waiters.first != nullptr && admits(holders, queue.waiters.first->data != nullptr)) {
    detail::waiter& next = *detail::pop_front(queue.waiters);
    if (!detail::claim(next)) continue;
    holders = next.data != nullptr ? -1 : holders + 1;
    detail::push_back(admitted, next);
  }
  detail::release(queue.lock);
  detail::wake_all(admitted);
}

}  // namespace

bool mutex::wait_to_lock(std::int64_t deadline) noexcept {
  // ThreadSanitizer sees the header's own use of this word.
  const auto locked_it = [this] {
    detail::sanitizers::acquire(&state_);
    return true;
  };
  for (int round = is_worth_spinning() ? 4 : 0; round > 0; --round) {
    detail::this_thread().collisions.wait();
    if (state_.load(std::memory_order_relaxed) == unlocked && try_lock()) return locked_it();
  }

  const detail::nanoseconds since = detail::steady_now();
  for (bool was_woken = false;; was_woken = true) {
    detail::acquire(queue_.lock);
    if (state_.exchange(contended, std::memory_order_acquire) == unlocked) {
      // Nobody else can change the state now without the queue's lock.
      if (queue_.waiters.first == nullptr) state_.store(locked, std::memory_order_relaxed);
      detail::release(queue_.lock);
      return locked_it();
    }
    detail::note_wait(detail::pause_reason::mutex);
    detail::waiter self;
    const bool starving = was_woken && detail::steady_now() - since >= longest_unfair_wait;
    self.data = starving ? &self : nullptr;
    const auto end = was_woken ? detail::queue_end::front : detail::queue_end::back;
    if (wait_in(queue_.waiters, self, queue_.lock, {deadline}, end) != detail::wait_status::done) {
      return false;
    }
    if (self.succeeded) return locked_it();
  }
}

void mutex::unlock_and_wake() noexcept {
  detail::sanitizers::release(&state_);
  detail::acquire(queue_.lock);
  if (state_.load(std::memory_order_relaxed) == unlocked) {
    detail::fatal("mutex: unlock of a mutex that is not locked");
  }
  detail::waiter* next = detail::claim_first(queue_.waiters);
  if (next != nullptr && next->data != nullptr) {
    next->succeeded = true;
  } else {
    state_.store(unlocked, std::memory_order_release);
  }
  detail::release(queue_.lock);
  if (next != nullptr) detail::wake(*next);
}

bool shared_mutex::acquire(bool exclusive, std::int64_t deadline) noexcept {
  // Writers release the first key and readers the second, so readers are not ordered.
  const auto locked_it = [&] {
    detail::sanitizers::acquire(&holders_);
    if (exclusive) detail::sanitizers::acquire(&queue_.waiters);
    return true;
  };
  detail::acquire(queue_.lock);
  const bool free = queue_.waiters.first == nullptr && admits(holders_, exclusive);
  if (free) holders_ = exclusive ? -1 : holders_ + 1;
  if (free || deadline <= 0) {
    detail::release(queue_.lock);
    return free && locked_it();
  }
  detail::note_wait(detail::pause_reason::shared_mutex);
  detail::waiter self;
  self.data = exclusive ? &writer_tag : nullptr;
  if (wait_in(queue_.waiters, self, queue_.lock, {deadline}) == detail::wait_status::done) {
    return locked_it();
  }
  // Readers may have been waiting for no reason but a writer that has now given up.
  detail::acquire(queue_.lock);
  admit_waiters(queue_, holders_);
  return false;
}

void shared_mutex::release(bool exclusive) noexcept {
  detail::sanitizers::release(exclusive ? static_cast<void*>(&holders_) : &queue_.waiters);
  detail::acquire(queue_.lock);
  if (exclusive ? holders_ != -1 : holders_ <= 0) {
    detail::fatal("shared_mutex: %s of a mutex that is not locked that way",
                  exclusive ? "unlock" : "unlock_shared");
  }
  holders_ = exclusive ? 0 : holders_ - 1;
  admit_waiters(queue_, holders_);
}

}  // namespace weft
