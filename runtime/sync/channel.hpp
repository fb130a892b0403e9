// Channels. Under a channel's lock:
//
//   receivers wait only if the buffer is empty and no sender waits;
//   senders wait only if the buffer is full and no receiver waits.
//
// A value for a waiter is moved straight into its frame, so a woken call has nothing left to do and
// never touches the channel again.
//
// For ThreadSanitizer, each place that holds a value is a key. A move acquires and releases both of
// its places, and a call releases its own place as it begins and acquires it as it ends. So a send
// comes before its receive, and a receive before the send that reuses its slot, but two sends are
// not ordered.
#pragma once

#include <cstring>

#include "sync/waiting.hpp"
#include "weft/detail/channel_core.hpp"

namespace weft::detail {

/// Keeps the goroutine from being preempted in the program's code with a channel half changed.
class deferred_preemption {
 public:
  deferred_preemption() { ++this_thread().travelling.deferrals; }
  ~deferred_preemption() { --this_thread().travelling.deferrals; }
  deferred_preemption(const deferred_preemption&) = delete;
  deferred_preemption& operator=(const deferred_preemption&) = delete;
};

/// The last piece may overlap the one before.
template <std::size_t Piece>
[[gnu::always_inline]] inline void copy_in_pieces(std::byte* destination, const std::byte* source,
                                                  std::size_t size) {
#pragma clang loop vectorize(disable) unroll(disable)
  for (std::size_t done = 0; done < size - Piece; done += Piece) {
    __builtin_memcpy_inline(destination + done, source + done, Piece);
  }
  __builtin_memcpy_inline(destination + size - Piece, source + size - Piece, Piece);
}

/// ThreadSanitizer's key for an element or a conversion.
inline const void* key_of(const void* element) {
  const conversion* pending = conversion::from_element(element);
  return pending != nullptr ? pending : element;
}

/// A `move_construct` that stands for copying the bytes, so that every move is a `move_object`.
void copy_watched_bytes(void* destination, void* source) noexcept;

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
    for (const void* place : {destination, source}) sanitizers::acquire(key_of(place));
    if (const conversion* pending = conversion::from_element(source)) {
      pending->construct(destination, pending->source);
    } else if (type.move_construct == copy_watched_bytes) {
      std::memcpy(destination, source, type.size);
    } else {
      type.move_construct(destination, source);
      if (destroy_source) type.destroy(source);
    }
    for (const void* place : {destination, source}) sanitizers::release(key_of(place));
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
    } else if (size >= 32) {
      copy_in_pieces<32>(destination, source, size);
    } else if (size >= 8) {
      copy_in_pieces<8>(destination, source, size);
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

inline channel& channel_of(void* core) {
  if (core == nullptr) [[unlikely]] {
    fatal("use of a chan that has been moved from");
  }
  return *static_cast<channel*>(static_cast<channel_core*>(core));
}

[[gnu::always_inline]] inline wait_status release_with(channel& self, wait_status status) {
  release(self.lock);
  return status;
}

[[gnu::always_inline]] inline wait_status wake_partner(waiter& partner) {
  partner.succeeded = true;
  wake(partner);
  return wait_status::done;
}

// These two take the channel's lock. They keep it if, and only if, they give `would_block`.

[[gnu::always_inline]] inline wait_status lock_and_send(channel& self, void* element) {
  acquire(self.lock);
  if (self.closed) return release_with(self, wait_status::closed);
  if (waiter* receiver = claim_first(self.receivers)) {
    release(self.lock);
    self.move(receiver->data, element, false);
    return wake_partner(*receiver);
  }
  if (self.used == self.buffer_size) return wait_status::would_block;
  self.append(element);
  return release_with(self, wait_status::done);
}

[[gnu::always_inline]] inline wait_status lock_and_receive(channel& self, void* storage) {
  acquire(self.lock);
  waiter* sender = claim_first(self.senders);
  if (self.used != 0) {
    self.move(storage, self.pop_oldest(), true);
    if (sender == nullptr) return release_with(self, wait_status::done);
    self.append(sender->data);
    release(self.lock);
    return wake_partner(*sender);
  }
  if (sender != nullptr) {
    release(self.lock);
    self.move(storage, sender->data, false);
    return wake_partner(*sender);
  }
  return self.closed ? release_with(self, wait_status::closed) : wait_status::would_block;
}

/// Sends if that takes no waiting.
wait_status offer_to(channel& self, void* element);

/// Lets go of one handle's share of a channel whose elements need no destructor.
void drop_handle(channel& self);

}  // namespace weft::detail
