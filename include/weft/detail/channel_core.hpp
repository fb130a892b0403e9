// The untyped channel that the runtime implements and weft::chan wraps.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <new>
#include <type_traits>
#include <utility>

#include "weft/detail/support.hpp"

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

/// The start of the runtime's channel.
struct channel_core {
  std::atomic<std::size_t> handles{1};
};

enum class transfer : std::uint8_t { done, closed, would_block };

/// Null if the buffer does not fit in memory.
WEFT_API channel_core* create_channel(const element_type& type, std::size_t capacity) noexcept;
WEFT_API void destroy_channel(channel_core* core) noexcept;
/// Moves from `element` only if the result is `done`.
WEFT_API transfer channel_send(channel_core* core, void* element, bool block) noexcept;
/// Constructs in `storage` only if the result is `done`.
WEFT_API transfer channel_receive(channel_core* core, void* storage, bool block) noexcept;
/// False if it was closed already.
WEFT_API bool close_channel(channel_core* core) noexcept;

struct channel_status {
  std::size_t size;
  std::size_t capacity;
  bool closed;
};
WEFT_API channel_status status_of(channel_core* core) noexcept;

}  // namespace weft::detail
