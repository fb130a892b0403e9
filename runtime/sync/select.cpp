// Select holds one lock at a time, so its cases need no sorting and may name a channel twice.
//
// First it looks, with no lock, for cases that seem ready, and tries one of those at random. If
// there is none, it joins each case's list in turn. Should it find a case ready while it does so,
// it claims its own call, leaves the lists and starts again; if that claim fails, a partner has
// chosen it already.

#include <optional>
#include <span>

#include "os/clock.hpp"
#include "sync/channel.hpp"
#include "sync/channel_roots.hpp"

namespace weft::detail {
namespace {

using kind = select_operation::kind;

template <typename Value>
Value peek(Value& guarded) {
  return std::atomic_ref(guarded).load(std::memory_order_relaxed);
}

latch& latch_of(const select_operation& operation) {
  return *static_cast<latch*>(operation.target);
}

std::uint32_t random_below(std::uint32_t bound) {
  std::uint64_t& state = this_thread().random_state;
  // Threads start from different addresses. The multiplier is Knuth's.
  state = state * 6364136223846793005U + (reinterpret_cast<std::uintptr_t>(&state) | 1U);
  return static_cast<std::uint32_t>((state >> 32U) * bound >> 32U);
}

bool seems_ready(const select_operation& operation) {
  if (operation.action == kind::wait_for_latch) {
    return latch_of(operation).status.load(std::memory_order_acquire) != wait_status::done;
  }
  channel& target = channel_of(operation.target);
  if (operation.action == kind::receive) {
    return peek(target.used) != 0 || peek(target.senders.first) != nullptr || peek(target.closed);
  }
  return peek(target.used) != target.buffer_size || peek(target.receivers.first) != nullptr ||
         peek(target.closed);
}

/// Each of the cases that seem ready is equally likely.
select_operation* pick(std::span<select_operation> operations, bool only_latches) {
  select_operation* picked = nullptr;
  std::uint32_t ready = 0;
  for (select_operation& operation : operations) {
    if ((only_latches && operation.action != kind::wait_for_latch) || !seems_ready(operation))
      continue;
    ++ready;
    if (ready == 1 || random_below(ready) == 0) picked = &operation;
  }
  return picked;
}

wait_status attempt(select_operation& operation) {
  if (operation.action == kind::wait_for_latch) return wait_status::done;
  channel& target = channel_of(operation.target);
  const wait_status status = operation.action == kind::receive
                                 ? lock_and_receive(target, operation.place.data)
                                 : lock_and_send(target, operation.place.data);
  return status == wait_status::would_block ? release_with(target, status) : status;
}

waiter_list& list_of(const select_operation& operation) {
  if (operation.action == kind::wait_for_latch) return latch_of(operation).queue.waiters;
  channel& target = channel_of(operation.target);
  return operation.action == kind::receive ? target.receivers : target.senders;
}

short_lock& lock_of(const select_operation& operation) {
  return operation.action == kind::wait_for_latch ? latch_of(operation).queue.lock
                                                  : channel_of(operation.target).lock;
}

/// A select cannot be its own partner.
bool has_other_waiter(const waiter_list& list, const blocked_call& call) {
  const waiter* first = list.first;
  while (first != nullptr && first->call == &call) first = first->next;
  return first != nullptr;
}

/// False if the case is ready instead.
bool join(select_operation& operation, blocked_call& call) {
  prepare(operation.place, call);
  if (operation.action == kind::wait_for_latch) return enlist(latch_of(operation), operation.place);
  channel& target = channel_of(operation.target);
  acquire(target.lock);
  const bool ready =
      target.closed ||
      (operation.action == kind::receive
           ? target.used != 0 || has_other_waiter(target.senders, call)
           : target.used != target.buffer_size || has_other_waiter(target.receivers, call));
  if (!ready) push_back(list_of(operation), operation.place);
  release(target.lock);
  return !ready;
}

/// Gives no operation and `done` if it should start again.
[[gnu::noinline]] selection wait_for_any(std::span<select_operation> operations,
                                         wait_limits limits) {
  blocked_call call;
  std::optional<scoped_root_source> offered;
  if (this_thread().running == nullptr) offered.emplace(roots_of_sends(operations));
  std::size_t joined = 0;
  while (joined < operations.size() && join(operations[joined], call)) ++joined;
  const bool starts_again = joined < operations.size() && call.claim(&joined);
  note_wait(pause_reason::select);
  selection result{nullptr, starts_again ? wait_status::done : block_within(call, limits)};

  for (select_operation& operation : operations.first(joined)) {
    if (call.winner.load(std::memory_order_relaxed) != &operation.place) {
      withdraw(list_of(operation), operation.place, lock_of(operation));
    } else if (operation.place.succeeded || operation.action == kind::wait_for_latch) {
      result = {&operation, wait_status::done};
    } else {
      result = {&operation, wait_status::closed};
    }
  }
  return result;
}

[[gnu::always_inline]] inline selection choose(std::span<select_operation> all,
                                               const select_limits& limits) {
  cancellation* scope = limits.block ? own_cancellation() : nullptr;
  nanoseconds deadline = limits.deadline;
  nanoseconds timeout = limits.timeout;
  for (;;) {
    // A select that asks to hear of a stop is not interrupted by that same stop.
    const wait_status ended = scope != nullptr ? status_of(*scope) : wait_status::done;
    if (select_operation* picked = pick(all, ended != wait_status::done)) {
      const wait_status status = attempt(*picked);
      if (status != wait_status::would_block) return {picked, status};
      continue;
    }
    if (ended != wait_status::done) return {nullptr, ended};
    if (!limits.block || timeout <= 0) return {nullptr, wait_status::would_block};
    if (timeout != forever)
      deadline = saturating_add(steady_now(), std::exchange(timeout, forever));

    const selection result = wait_for_any(all, limits_in(scope, deadline));
    if (result.chosen != nullptr) return result;
    if (result.status == wait_status::timed_out &&
        (scope == nullptr || deadline < scope->deadline)) {
      return {nullptr, wait_status::would_block};
    }
  }
}

/// See channel.hpp for the keys.
[[gnu::noinline]] selection choose_watched(std::span<select_operation> all,
                                           const select_limits& limits) {
  for (const select_operation& each : all) {
    if (each.action != kind::wait_for_latch) sanitizers::release(key_of(each.place.data));
  }
  const selection result = choose(all, limits);
  if (result.chosen == nullptr) return result;
  if (result.chosen->action == kind::wait_for_latch) {
    sanitizers::acquire(&latch_of(*result.chosen).status);
  } else if (result.status == wait_status::closed) {
    sanitizers::acquire(&channel_of(result.chosen->target).closed);
  } else {
    sanitizers::acquire(key_of(result.chosen->place.data));
  }
  return result;
}

}  // namespace

selection select_one(select_operation* operations, std::size_t count,
                     const select_limits& limits) noexcept {
  if (sanitizers::checks_threads()) [[unlikely]] {
    return choose_watched({operations, count}, limits);
  }
  return choose({operations, count}, limits);
}

}  // namespace weft::detail
