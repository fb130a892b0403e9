// The untyped channel that the runtime implements and weft::chan wraps.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <new>
#include <optional>
#include <type_traits>
#include <utility>

#include "weft/detail/waiting.hpp"

namespace weft::detail {

/// How to handle an element. Both functions are null if copying its bytes will do.
struct element_type {
  std::size_t size;
  std::size_t alignment;
  void (*move_construct)(void* destination, void* source) noexcept;
  void (*destroy)(void* element) noexcept;
};

template <typename Element>
constexpr element_type describe_element() {
  element_type type{sizeof(Element), alignof(Element), nullptr, nullptr};
  if constexpr (!std::is_trivially_copyable_v<Element>) {
    type.move_construct = [](void* destination, void* source) noexcept {
      ::new (destination) Element(std::move(*static_cast<Element*>(source)));
    };
    type.destroy = [](void* element) noexcept { std::destroy_at(static_cast<Element*>(element)); };
  }
  return type;
}

/// Stands in for an element that is yet to be made, if the element type has a `move_construct`.
struct conversion {
  static constexpr std::uintptr_t tag = std::uintptr_t{1} << 63U;

  void (*construct)(void* element, void* source) noexcept;
  void* source;
  std::size_t source_size;

  void* as_element() {
    return reinterpret_cast<void*>(reinterpret_cast<std::uintptr_t>(this) | tag);
  }
  /// Null if it is an ordinary element.
  static const conversion* from_element(const void* element) {
    const auto address = reinterpret_cast<std::uintptr_t>(element);
    return (address & tag) != 0 ? reinterpret_cast<const conversion*>(address - tag) : nullptr;
  }
};

/// The start of the runtime's channel.
struct channel_core {
  std::atomic<std::size_t> handles{1};
};

/// Null if the buffer does not fit in memory.
WEFT_API channel_core* create_channel(const element_type& type, std::size_t capacity) noexcept;
WEFT_API void destroy_channel(channel_core* core) noexcept;
/// Moves from `element` only if the result is `done`.
WEFT_API wait_status channel_send(channel_core* core, void* element, bool block) noexcept;
/// Constructs in `storage` only if the result is `done`.
WEFT_API wait_status channel_receive(channel_core* core, void* storage, bool block) noexcept;
/// False if it was closed already.
WEFT_API bool close_channel(channel_core* core) noexcept;

struct channel_status {
  std::size_t size;
  std::size_t capacity;
  bool closed;
};
WEFT_API channel_status status_of(channel_core* core) noexcept;

/// A value on its way into a channel, which is left as it was unless it gets there.
template <typename T>
class outgoing {
 public:
  explicit outgoing(T& value) : value_(value) {}
  void* address() { return std::addressof(value_); }
  void take_back() {}

 private:
  T& value_;
};

/// The runtime moves elements at moments when it could not recover from an exception, so a type
/// whose move may throw travels by pointer.
template <typename T>
concept boxed = !std::is_nothrow_move_constructible_v<T>;

template <typename T>
using stored = std::conditional_t<boxed<T>, std::unique_ptr<T>, T>;

template <boxed T>
class outgoing<T> {
 public:
  explicit outgoing(T& value) : value_(value), box_(std::make_unique<T>(std::move(value))) {}
  void* address() { return &box_; }

  void take_back() {
    if (box_ == nullptr) return;
    if constexpr (std::is_move_assignable_v<T>) {
      value_ = std::move(*box_);
    } else {
      rebuild();
    }
  }

 private:
  /// If this threw, the caller would go on to destroy an object that is no longer there.
  void rebuild() noexcept {
    std::destroy_at(std::addressof(value_));
    std::construct_at(std::addressof(value_), std::move(*box_));
  }

  T& value_;
  std::unique_ptr<T> box_;
};

/// Room for a value on its way out of a channel.
template <typename T>
class incoming {
 public:
  incoming() {}  // NOLINT(modernize-use-equals-default): the bytes need no clearing.
  void* address() { return bytes_; }

  /// Call once, with the outcome of the receive.
  std::optional<T> take(wait_status status) {
    if (status != wait_status::done) return std::nullopt;
    struct destroy_on_exit {
      stored<T>* element;
      ~destroy_on_exit() { std::destroy_at(element); }
    } const received{std::launder(reinterpret_cast<stored<T>*>(bytes_))};
    if constexpr (boxed<T>) {
      return std::optional<T>(std::in_place, std::move(**received.element));
    } else {
      return std::optional<T>(std::in_place, std::move(*received.element));
    }
  }

 private:
  alignas(stored<T>) std::byte bytes_[sizeof(stored<T>)];
};

struct select_operation {
  enum class kind : std::uint8_t { receive, send, wait_for_latch };

  /// A channel_core or a latch.
  void* target;
  kind action;
  /// The case that it belongs to, for the header's own use.
  std::uint32_t case_index;
  /// The header sets only `data`: the element, or room for one.
  waiter place;
};

struct select_limits {
  std::int64_t deadline = no_deadline;
  /// Counted from when the select finds that it must wait.
  std::int64_t timeout = no_deadline;
  bool block = true;
};

struct selection {
  /// The operation that was carried out, or found its channel closed; otherwise null.
  select_operation* chosen;
  /// Without an operation, `would_block` means that the limits ran out.
  wait_status status;
};

WEFT_API selection select_one(select_operation* operations, std::size_t count,
                              const select_limits& limits) noexcept;

}  // namespace weft::detail
