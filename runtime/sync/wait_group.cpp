// A waiter may destroy the group the moment that it sees zero. So the count reaches zero either in
// a last touch of the group, when nobody waits, or under the lock, before anybody is woken.

#include "sched/hooks/wait_group.hpp"

#include "sync/waiting.hpp"

namespace weft {

struct wait_group_internals {
  static constexpr std::int64_t has_waiters = 1;

  static std::int64_t changed(std::int64_t state, std::ptrdiff_t change) {
    std::int64_t result = 0;
    if (__builtin_mul_overflow(change, 2, &result) ||
        __builtin_add_overflow(result, state, &result)) {
      detail::fatal("wait_group: the count overflowed");
    }
    if (result < 0)
      detail::fatal("wait_group: negative count; done() was called more often than add()");
    return result;
  }

  static void add(wait_group& group, std::ptrdiff_t change) {
    if (change < 0) detail::sanitizers::release(&group.state_);
    std::int64_t state = group.state_.load(std::memory_order_relaxed);
    for (;;) {
      const std::int64_t wanted = changed(state, change);
      if (wanted == has_waiters) {
        if (release_waiters(group, state)) return;
      } else if (group.state_.compare_exchange_weak(state, wanted, std::memory_order_acq_rel)) {
        return;
      }
    }
  }

  /// False, with `state` updated, if the count has changed meanwhile.
  [[gnu::noinline]] static bool release_waiters(wait_group& group, std::int64_t& state) {
    detail::acquire(group.queue_.lock);
    const bool reached_zero = group.state_.compare_exchange_strong(state, 0);
    detail::waiter_list woken;
    if (reached_zero) detail::claim_all(group.queue_.waiters, woken);
    detail::release(group.queue_.lock);
    detail::wake_all(woken);
    return reached_zero;
  }

  static void wait(wait_group& group) {
    std::int64_t state = group.state_.load(std::memory_order_acquire);
    if (state == 0) return;
    detail::acquire(group.queue_.lock);
    while (state != 0 && !group.state_.compare_exchange_weak(state, state | has_waiters)) {
    }
    if (state == 0) {
      detail::release(group.queue_.lock);
      return;
    }
    detail::note_wait(detail::pause_reason::wait_group);
    detail::waiter self;
    detail::wait_in(group.queue_.waiters, self, group.queue_.lock);
  }
};

void wait_group::add(std::ptrdiff_t change) noexcept { wait_group_internals::add(*this, change); }

void wait_group::wait() noexcept {
  wait_group_internals::wait(*this);
  detail::sanitizers::acquire(&state_);
}

void detail::add_to_group(wait_group& group, std::ptrdiff_t change) {
  wait_group_internals::add(group, change);
}

}  // namespace weft
