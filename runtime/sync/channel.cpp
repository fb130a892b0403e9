#include "sync/channel.hpp"

#include <new>
#include <utility>

#include "stack/address_space.hpp"
#include "sync/channel_roots.hpp"

namespace weft::detail {
namespace {

using attempt = wait_status (*)(channel&, void*);

template <attempt Attempt>
constexpr pause_reason reason_for =
    Attempt == lock_and_send ? pause_reason::send : pause_reason::receive;

wait_status outcome_of(const waiter& woken) {
  return woken.succeeded ? wait_status::done : wait_status::closed;
}

template <attempt Attempt>
[[gnu::noinline]] wait_status transfer_in_scope(channel& self, waiter_list& list, void* data,
                                                cancellation& scope) {
  if (const wait_status ended = status_of(scope); ended != wait_status::done) return ended;
  if (const wait_status status = Attempt(self, data); status != wait_status::would_block) {
    return status;
  }
  note_wait(reason_for<Attempt>);
  waiter blocked;
  blocked.data = data;
  const wait_status status = wait_in(list, blocked, self.lock, limits_in(&scope));
  return status == wait_status::done ? outcome_of(blocked) : status;
}

template <attempt Attempt>
[[gnu::always_inline]] inline wait_status transfer_unwatched(channel& self, waiter_list& list,
                                                             void* data, bool block) {
  if (cancellation* scope = own_cancellation(); scope != nullptr && block) [[unlikely]] {
    return transfer_in_scope<Attempt>(self, list, data, *scope);
  }
  const wait_status status = Attempt(self, data);
  if (status != wait_status::would_block) return status;
  if (!block) return release_with(self, status);
  note_wait(reason_for<Attempt>);
  waiter blocked;
  blocked.data = data;
  wait_in(list, blocked, self.lock);
  return outcome_of(blocked);
}

template <attempt Attempt>
[[gnu::noinline]] wait_status transfer_watched(channel& self, waiter_list& list, void* data,
                                               bool block) {
  sanitizers::release(data);
  const wait_status status = transfer_unwatched<Attempt>(self, list, data, block);
  sanitizers::acquire(status == wait_status::closed ? &self.closed : data);
  return status;
}

template <attempt Attempt>
[[gnu::always_inline]] inline wait_status transfer(channel& self, waiter_list& list, void* data,
                                                   bool block) {
  if (sanitizers::checks_threads()) [[unlikely]] {
    return transfer_watched<Attempt>(self, list, data, block);
  }
  return transfer_unwatched<Attempt>(self, list, data, block);
}

/// A thread that queues up at a full buffer is woken for each place that comes free, at
/// microseconds a time. So first it gives the other side a moment to get well ahead.
template <attempt Attempt>
[[gnu::noinline]] wait_status transfer_from_thread(channel& self, waiter_list& list, void* data) {
  const bool patient = self.buffer_size > self.type.size && own_cancellation() == nullptr;
  for (int round = patient ? 3 : 0; round > 0; --round) {
    const wait_status status = transfer<Attempt>(self, list, data, false);
    if (status != wait_status::would_block) return status;
    yield_thread();
    this_thread().collisions.wait();
  }
  // A goroutine's value is among the roots of its frames, but a plain thread's is not.
  const scoped_root_source value({data, &list == &self.senders ? self.type.size : 0});
  return transfer<Attempt>(self, list, data, true);
}

template <attempt Attempt>
[[gnu::always_inline]] inline wait_status transfer_from_anywhere(channel& self, waiter_list& list,
                                                                 void* data, bool block) {
  if (this_thread().running == nullptr && block) [[unlikely]] {
    return transfer_from_thread<Attempt>(self, list, data);
  }
  return transfer<Attempt>(self, list, data, block);
}

void free_channel(channel& self) {
  forget_buffer(self);
  deallocate_for_program(&self, self.allocation_size);
}

}  // namespace

void copy_watched_bytes(void* /*destination*/, void* /*source*/) noexcept {}

channel_core* create_channel(const element_type& type, std::size_t capacity) noexcept {
  std::size_t buffer_size = 0;
  if (__builtin_mul_overflow(capacity, type.size, &buffer_size) || buffer_size > PTRDIFF_MAX) {
    return nullptr;
  }
  const std::size_t head = sizeof(channel) + room_for_buffer_roots(type, buffer_size);
  const std::size_t size = head + (capacity != 0 ? type.alignment - 1 + buffer_size : 0);
  void* memory = try_allocate_for_program(size);
  if (memory == nullptr) return nullptr;
  auto* created = new (memory) channel();
  created->buffer_size = buffer_size;
  created->buffer = reinterpret_cast<std::byte*>(
      round_up(reinterpret_cast<std::uintptr_t>(created) + head, type.alignment));
  created->type = type;
  if (sanitizers::checks_threads() && type.move_construct == nullptr) {
    created->type.move_construct = copy_watched_bytes;
  }
  created->allocation_size = size;
  list_buffer(*created);
  return created;
}

void destroy_channel(channel_core* core) noexcept {
  channel& self = channel_of(core);
  if (self.type.destroy != nullptr && self.used != 0) {
    while (self.used != 0) self.type.destroy(self.pop_oldest());
    answer_monitor();
  }
  free_channel(self);
}

void drop_handle(channel& self) {
  if (--self.handles == 0) free_channel(self);
}

wait_status offer_to(channel& self, void* element) {
  return transfer<lock_and_send>(self, self.senders, element, false);
}

wait_status channel_send(channel_core* core, void* element, bool block) noexcept {
  channel& self = channel_of(core);
  return transfer_from_anywhere<lock_and_send>(self, self.senders, element, block);
}

wait_status channel_receive(channel_core* core, void* storage, bool block) noexcept {
  channel& self = channel_of(core);
  return transfer_from_anywhere<lock_and_receive>(self, self.receivers, storage, block);
}

bool close_channel(channel_core* core) noexcept {
  channel& self = channel_of(core);
  waiter_list claimed;
  sanitizers::release(&self.closed);
  acquire(self.lock);
  const bool was_closed = std::exchange(self.closed, true);
  claim_all(self.receivers, claimed);
  claim_all(self.senders, claimed);
  release(self.lock);
  wake_all(claimed);
  return !was_closed;
}

channel_status status_of(channel_core* core) noexcept {
  channel& self = channel_of(core);
  acquire(self.lock);
  const channel_status status{self.used / self.type.size, self.buffer_size / self.type.size,
                              self.closed};
  release(self.lock);
  if (status.closed) sanitizers::acquire(&self.closed);
  return status;
}

}  // namespace weft::detail
