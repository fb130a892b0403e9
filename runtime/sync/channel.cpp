// Channels. Under a channel's lock:
//
//   receivers wait only if the buffer is empty and no sender waits;
//   senders wait only if the buffer is full and no receiver waits.
//
// A value for a waiter is moved straight into its frame, so a woken call has nothing left to do and
// never touches the channel again.

#include <cstring>
#include <new>
#include <utility>

#include "stack/address_space.hpp"
#include "sync/waiting.hpp"
#include "weft/detail/channel_core.hpp"

namespace weft::detail {
namespace {

/// Keeps the goroutine from being preempted in the program's code with a channel half changed.
class deferred_preemption {
 public:
  deferred_preemption() { ++this_thread().travelling.deferrals; }
  ~deferred_preemption() { --this_thread().travelling.deferrals; }
  deferred_preemption(const deferred_preemption&) = delete;
  deferred_preemption& operator=(const deferred_preemption&) = delete;
};

struct channel : channel_core {
  short_lock lock;
  bool closed = false;
  /// In bytes, all three.
  std::size_t used = 0;
  std::size_t head = 0;
  std::size_t buffer_size = 0;
  waiter_list receivers;
  waiter_list senders;
  std::byte* buffer = nullptr;
  element_type type{};
  std::size_t allocation_size = 0;

  [[gnu::noinline]] void move_object(void* destination, void* source, bool destroy_source) const {
    const deferred_preemption deferred;
    type.move_construct(destination, source);
    if (destroy_source) type.destroy(source);
  }

  [[gnu::always_inline]] void move(void* destination, void* source, bool destroy_source) const {
    if (type.move_construct != nullptr) {
      move_object(destination, source, destroy_source);
    } else if (type.size == 8) {
      std::memcpy(destination, source, 8);
    } else if (type.size == 4) {
      std::memcpy(destination, source, 4);
    } else {
      copy_bytes(static_cast<std::byte*>(destination), static_cast<std::byte*>(source));
    }
  }

  /// A call to memcpy changes stack, which costs more than copying a few words.
  [[gnu::noinline]] void copy_bytes(std::byte* destination, const std::byte* source) const {
    const std::size_t size = type.size;
    if (size > 256) {
      std::memcpy(destination, source, size);
    } else if (size >= 8) {
#pragma clang loop vectorize(disable) unroll(disable)
      for (std::size_t done = 0; done < size - 8; done += 8) {
        __builtin_memcpy_inline(destination + done, source + done, 8);
      }
      std::memcpy(destination + size - 8, source + size - 8, 8);
    } else {
      for (std::size_t done = 0; done < size; ++done) {
        static_cast<volatile std::byte*>(destination)[done] = source[done];
      }
    }
  }

  [[gnu::always_inline]] void append(void* element) {
    const std::size_t tail = head + used;
    used += type.size;
    move(buffer + (tail < buffer_size ? tail : tail - buffer_size), element, false);
  }

  void* pop_oldest() {
    void* oldest = buffer + head;
    head = head + type.size == buffer_size ? 0 : head + type.size;
    used -= type.size;
    return oldest;
  }
};

channel& channel_of(channel_core* core) {
  if (core == nullptr) [[unlikely]] {
    fatal("use of a chan that has been moved from");
  }
  return *static_cast<channel*>(core);
}

[[gnu::always_inline]] inline transfer finish(channel& self, transfer result) {
  release(self.lock);
  return result;
}

[[gnu::always_inline]] inline transfer wait_for_partner(channel& self, waiter_list& list,
                                                        void* data) {
  waiter blocked;
  blocked.data = data;
  wait_in(list, blocked, self.lock);
  return blocked.succeeded ? transfer::done : transfer::closed;
}

/// The partner's handle and ours keep the channel alive until it is woken.
[[gnu::always_inline]] inline transfer wake_partner(waiter& partner) {
  partner.succeeded = true;
  partner.wake();
  return transfer::done;
}

}  // namespace

channel_core* create_channel(const element_type& type, std::size_t capacity) noexcept {
  std::size_t buffer_size = 0;
  if (__builtin_mul_overflow(capacity, type.size, &buffer_size) || buffer_size > PTRDIFF_MAX) {
    return nullptr;
  }
  const std::size_t size = sizeof(channel) + (capacity != 0 ? type.alignment - 1 + buffer_size : 0);
  void* memory = try_allocate(size);
  if (memory == nullptr) return nullptr;
  auto* created = new (memory) channel();
  created->buffer_size = buffer_size;
  created->buffer = reinterpret_cast<std::byte*>(
      round_up(reinterpret_cast<std::uintptr_t>(created + 1), type.alignment));
  created->type = type;
  created->allocation_size = size;
  return created;
}

void destroy_channel(channel_core* core) noexcept {
  channel& self = channel_of(core);
  if (self.type.destroy != nullptr && self.used != 0) {
    while (self.used != 0) self.type.destroy(self.pop_oldest());
    answer_monitor();
  }
  deallocate(&self, self.allocation_size);
}

transfer channel_send(channel_core* core, void* element, bool block) noexcept {
  channel& self = channel_of(core);
  acquire(self.lock);
  if (self.closed) return finish(self, transfer::closed);
  if (waiter* receiver = pop_front(self.receivers)) {
    release(self.lock);
    self.move(receiver->data, element, false);
    return wake_partner(*receiver);
  }
  if (self.used != self.buffer_size) {
    self.append(element);
    return finish(self, transfer::done);
  }
  return block ? wait_for_partner(self, self.senders, element)
               : finish(self, transfer::would_block);
}

transfer channel_receive(channel_core* core, void* storage, bool block) noexcept {
  channel& self = channel_of(core);
  acquire(self.lock);
  waiter* sender = pop_front(self.senders);
  if (self.used != 0) {
    self.move(storage, self.pop_oldest(), true);
    if (sender == nullptr) return finish(self, transfer::done);
    self.append(sender->data);
    release(self.lock);
    return wake_partner(*sender);
  }
  if (sender != nullptr) {
    release(self.lock);
    self.move(storage, sender->data, false);
    return wake_partner(*sender);
  }
  if (self.closed) return finish(self, transfer::closed);
  return block ? wait_for_partner(self, self.receivers, storage)
               : finish(self, transfer::would_block);
}

bool close_channel(channel_core* core) noexcept {
  channel& self = channel_of(core);
  acquire(self.lock);
  const bool was_closed = std::exchange(self.closed, true);
  const waiter_list receivers = std::exchange(self.receivers, {});
  const waiter_list senders = std::exchange(self.senders, {});
  release(self.lock);
  wake_all(receivers);
  wake_all(senders);
  return !was_closed;
}

channel_status status_of(channel_core* core) noexcept {
  channel& self = channel_of(core);
  acquire(self.lock);
  const channel_status status{self.used / self.type.size, self.buffer_size / self.type.size,
                              self.closed};
  release(self.lock);
  return status;
}

}  // namespace weft::detail
