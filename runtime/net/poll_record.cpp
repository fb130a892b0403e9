#include "net/poll_record.hpp"

#include <sys/epoll.h>
#include <unistd.h>

#include <new>
#include <utility>

#include "os/clock.hpp"
#include "sched/hooks/lifetime.hpp"
#include "sched/hooks/network.hpp"
#include "sched/poller.hpp"

namespace weft::detail {
namespace {

/// An event's key is its record's address, with the generation's low bits above that.
constexpr unsigned address_bits = 48;

constexpr std::uint32_t failure_events = EPOLLERR | EPOLLHUP;
constexpr std::uint32_t reading_events = EPOLLIN | EPOLLRDHUP | EPOLLPRI;

constinit thread_lock free_lock;
constinit poll_record* free_records WEFT_GUARDED_BY(free_lock) = nullptr;

poll_record& take_record() {
  const scoped_lock guard(free_lock);
  if (free_records == nullptr) return *new (allocate(sizeof(poll_record))) poll_record();
  return *std::exchange(free_records, free_records->next_free);
}

void give_back(poll_record& record) {
  const scoped_lock guard(free_lock);
  record.next_free = std::exchange(free_records, &record);
}

std::uint64_t key_of(const poll_record& record) {
  return reinterpret_cast<std::uintptr_t>(&record) | record.generation << address_bits;
}

/// epoll reports what is ready already as a first edge, so nothing is missed before this.
[[gnu::noinline]] int subscribe(poll_record& record, std::uint32_t added) {
  const std::uint32_t before = record.open.subscribed;
  const int error =
      poller::subscribe(record.open.number, before | added, key_of(record), before == 0);
  if (error == 0) record.open.subscribed |= added;
  return error;
}

/// Locks the record, unless something forbids the call to go on.
int lock_if_allowed(descriptor target, direction way) {
  if (const cancellation* scope = own_cancellation()) {
    if (const int error = error_for(status_of(*scope))) return error;
  }
  if (!lock_if_open(target)) return EBADF;
  const nanoseconds deadline = target.record->side_for(way).deadline;
  if (deadline == forever || steady_now() < deadline) return 0;
  release(target.record->lock);
  return ETIMEDOUT;
}

/// Releases the lock and waits. Whatever ended the wait, the caller looks at everything again.
/// True if the waker passed it the turn to write.
bool park(poll_record& record, waiter_list& list, direction way) {
  note_wait(pause_reason::network);
  waiter self;
  const nanoseconds deadline = record.side_for(way).deadline;
  if (cancellation* scope = own_cancellation(); scope != nullptr || deadline != forever) {
    wait_in(list, self, record.lock, limits_in(scope, deadline));
  } else {
    wait_in(list, self, record.lock);
  }
  return self.succeeded;
}

void claim_side(poll_record& record, direction way, waiter_list& claimed) {
  claim_all(record.side_for(way).waiters, claimed);
  if (way == direction::writing) claim_all(record.open.writers, claimed);
}

void note_event(poll_record::side& side, waiter_list& claimed) {
  ++side.events;
  claim_all(side.waiters, claimed);
}

/// As `wake`, but leaves it to the caller to queue the goroutine, if there is one.
goroutine* mark_woken(const waiter& claimed) {
  if (claimed.call == nullptr) return claimed.sleeper;
  if (claimed.call->sleeper != nullptr) return claimed.call->mark_woken();
  claimed.call->wake();
  return nullptr;
}

}  // namespace

int error_for(wait_status status) {
  if (status == wait_status::done) return 0;
  return status == wait_status::timed_out ? ETIMEDOUT : ECANCELED;
}

descriptor open_record(int number, descriptor_kind kind) {
  poll_record& record = take_record();
  acquire(record.lock);
  record.open = {};
  record.open.number = number;
  record.open.kind = kind;
  record.open.short_read_exhausts = kind == descriptor_kind::tcp;
  const descriptor opened{&record, record.generation};
  release(record.lock);
  return opened;
}

bool close_record(descriptor target) {
  // The epoll set is still the parent's, and so are the waiters.
  if (is_forked_child() || !lock_if_open(target)) return false;
  poll_record& record = *target.record;
  sanitizers::release(&sanitizers::network);
  ++record.generation;
  waiter_list claimed;
  claim_side(record, direction::reading, claimed);
  claim_side(record, direction::writing, claimed);
  release(record.lock);

  spin_until([&] { return record.system_calls.load(std::memory_order_acquire) == 0; });
  const int number = record.open.number;
  if (record.open.subscribed != 0) poller::unsubscribe(number);
  give_back(record);
  // SO_LINGER can make it block.
  call_blocking(close, number);
  wake_all(claimed);
  return true;
}

int lock_when_ready(descriptor target, direction way) {
  const std::uint32_t events = way == direction::reading ? reading_events : EPOLLOUT;
  for (;;) {
    if (const int error = lock_if_allowed(target, way)) return error;
    poll_record& record = *target.record;
    poll_record::side& side = record.side_for(way);
    if (side.events != side.exhausted_at) return 0;
    if (const int error = (record.open.subscribed & events) == 0 ? subscribe(record, events) : 0) {
      release(record.lock);
      return error;
    }
    park(record, side.waiters, way);
  }
}

int begin_writing(descriptor target) {
  for (;;) {
    if (const int error = lock_if_allowed(target, direction::writing)) return error;
    poll_record& record = *target.record;
    if (!std::exchange(record.open.being_written, true)) {
      release(record.lock);
      return 0;
    }
    if (park(record, record.open.writers, direction::writing)) return 0;
  }
}

void end_writing(descriptor target) {
  if (!lock_if_open(target)) return;
  poll_record& record = *target.record;
  waiter* next = claim_first(record.open.writers);
  record.open.being_written = next != nullptr;
  release(record.lock);
  if (next == nullptr) return;
  next->succeeded = true;
  wake(*next);
}

void deliver_event(std::uint64_t key, std::uint32_t events, goroutine_list& woken) {
  poll_record& record = *reinterpret_cast<poll_record*>(key & ((1ULL << address_bits) - 1));
  waiter_list claimed;
  lock_without_gate(record);
  if (key == key_of(record)) {
    if ((events & ~(EPOLLIN | EPOLLOUT)) != 0) record.open.short_read_exhausts = false;
    if ((events & (reading_events | failure_events)) != 0) {
      note_event(record.side_for(direction::reading), claimed);
    }
    if ((events & (EPOLLOUT | failure_events)) != 0) {
      note_event(record.side_for(direction::writing), claimed);
    }
  }
  release(record.lock);
  while (const waiter* each = pop_front(claimed)) {
    if (goroutine* sleeper = mark_woken(*each)) {
      sleeper->change_state(goroutine_state::waiting, goroutine_state::runnable);
      observe_wake(*sleeper, waker::network);
      woken.push_back(*sleeper);
    }
  }
}

bool close_descriptor(descriptor target) noexcept { return close_record(target); }

void set_deadline(descriptor target, direction way, std::int64_t deadline) noexcept {
  if (!lock_if_open(target)) return;
  waiter_list claimed;
  // A call that sleeps until an earlier deadline will find the new one then.
  if (deadline < std::exchange(target.record->side_for(way).deadline, deadline)) {
    claim_side(*target.record, way, claimed);
  }
  release(target.record->lock);
  wake_all(claimed);
}

int number_of(descriptor target) noexcept {
  if (!lock_if_open(target)) return -1;
  const int number = target.record->open.number;
  release(target.record->lock);
  return number;
}

}  // namespace weft::detail
