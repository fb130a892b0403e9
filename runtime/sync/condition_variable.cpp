#include "weft/condition_variable.hpp"

#include "sync/sleep.hpp"
#include "sync/waiting.hpp"

namespace weft {

bool condition_variable::unlock_and_wait(void (*unlock)(void*) noexcept, void* lock,
                                         std::int64_t deadline, detail::latch* stop) noexcept {
  const bool may_give_up = deadline != detail::forever || stop != nullptr;
  if (may_give_up) ++may_give_up_;
  detail::blocked_call call;
  detail::waiter self;
  detail::prepare(self, call);
  detail::acquire(queue_.lock);
  detail::push_back(queue_.waiters, self);
  detail::release(queue_.lock);
  unlock(lock);
  detail::answer_monitor();

  detail::note_wait(detail::pause_reason::condition_variable);
  const bool notified = block_within(call, {deadline, stop}) == detail::wait_status::done;
  if (!notified) detail::withdraw(queue_.waiters, self, queue_.lock);
  if (may_give_up) --may_give_up_;
  return notified;
}

void condition_variable::notify(bool all) noexcept {
  detail::waiter_list claimed;
  detail::acquire(queue_.lock);
  if (all) {
    detail::claim_all(queue_.waiters, claimed);
  } else if (detail::waiter* first = detail::claim_first(queue_.waiters)) {
    detail::push_back(claimed, *first);
  }
  detail::release(queue_.lock);
  detail::wake_all(claimed);
}

void condition_variable::wait_for_leavers() noexcept {
  while (may_give_up_ != 0) detail::pause_briefly();
}

}  // namespace weft
