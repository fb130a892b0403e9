#include "sync/waiting.hpp"

#include <algorithm>
#include <utility>

#include "os/clock.hpp"

namespace weft::detail {

void withdraw(waiter_list& list, waiter& loser, short_lock& lock) {
  acquire(lock);
  if (loser.listed) {
    (list.first == &loser ? list.first : loser.previous->next) = loser.next;
    (loser.next == nullptr ? list.last : loser.next->previous) = loser.previous;
  }
  release(lock);
}

bool enlist(latch& target, waiter& place) {
  acquire(target.queue.lock);
  const bool unset = target.status.load(std::memory_order_relaxed) == wait_status::done;
  if (unset) push_back(target.queue.waiters, place);
  release(target.queue.lock);
  return unset;
}

void set_latch(latch& target, wait_status status) noexcept {
  waiter_list claimed;
  sanitizers::release(&target.status);
  acquire(target.queue.lock);
  if (target.status.load(std::memory_order_relaxed) == wait_status::done) {
    target.status.store(status, std::memory_order_release);
  }
  claim_all(target.queue.waiters, claimed);
  release(target.queue.lock);
  wake_all(claimed);
}

wait_status block_within(blocked_call& call, wait_limits limits) {
  waiter on_stop;
  prepare(on_stop, call);
  const bool enlisted = limits.stop != nullptr && enlist(*limits.stop, on_stop);
  const bool stopped_already = limits.stop != nullptr && !enlisted && call.claim(&on_stop);
  const void* cause = stopped_already ? &on_stop : call.block(limits.deadline);
  if (cause == &on_stop) return status_of(*limits.stop);
  if (enlisted) withdraw(limits.stop->queue.waiters, on_stop, limits.stop->queue.lock);
  return cause == &call ? wait_status::timed_out : wait_status::done;
}

wait_status wait_in(waiter_list& list, waiter& self, short_lock& lock, wait_limits limits,
                    queue_end end) {
  blocked_call call;
  prepare(self, call);
  if (end == queue_end::back) {
    push_back(list, self);
  } else {
    push_front(list, self);
  }
  release(lock);
  const wait_status status = block_within(call, limits);
  if (status != wait_status::done) withdraw(list, self, lock);
  return status;
}

wait_status status_of(const cancellation& scope) {
  const wait_status stopped = status_of(scope.stopped);
  if (stopped != wait_status::done || scope.deadline == forever) return stopped;
  return steady_now() >= scope.deadline ? wait_status::timed_out : wait_status::done;
}

wait_limits limits_in(cancellation* scope, nanoseconds own_deadline) {
  if (scope == nullptr) return {own_deadline};
  return {std::min(own_deadline, scope->deadline), &scope->stopped};
}

cancellation* current_cancellation() noexcept { return own_cancellation(); }

cancellation* exchange_cancellation(cancellation* innermost) noexcept {
  return std::exchange(own_cancellation(), innermost);
}

}  // namespace weft::detail
