#pragma once

#include <cstddef>
#include <iterator>
#include <memory>
#include <optional>
#include <stdexcept>
#include <type_traits>
#include <utility>

#include "weft/detail/channel_core.hpp"

namespace weft {

/// Thrown by a send on a closed channel, and by a second close.
///
///   try { results.send(answer); } catch (const weft::channel_closed&) { return; }
class WEFT_API channel_closed : public std::runtime_error {
 public:
  explicit channel_closed(const char* message = "weft: send on a closed channel")
      : std::runtime_error(message) {}
};

/// A channel with Go's rules. This is a handle: copies refer to the same channel.
///
///   weft::chan<int> numbers;
///   weft::go([=] { for (int i = 0; i < 3; ++i) numbers.send(i); numbers.close(); });
///   for (int number : numbers) std::cout << number;
///
/// Blocked senders and receivers are served in the order in which they came. Inside a cancel_scope
/// that has ended, `send` and `recv` throw std::system_error.
template <typename T>
class chan {
  static_assert(std::is_object_v<T> && std::is_move_constructible_v<T> && !std::is_const_v<T>,
                "a channel's elements must be objects that can be moved");

 public:
  using value_type = T;
  class iterator;

  /// Without a buffer, a send waits for its receiver.
  chan() : chan(0) {}

  explicit chan(std::size_t capacity) {
    static constexpr detail::element_type type = detail::describe_element<detail::stored<T>>();
    core_ = detail::create_channel(type, capacity);
    if (core_ == nullptr)
      detail::raise(std::length_error("weft: no memory for a channel so large"));
  }

  chan(const chan& other) noexcept : core_(other.core_) {
    if (core_ != nullptr) core_->handles.fetch_add(1, std::memory_order_relaxed);
  }
  /// A handle that has been moved from may only be assigned to or destroyed.
  chan(chan&& other) noexcept : core_(std::exchange(other.core_, nullptr)) {}

  chan& operator=(chan other) noexcept {
    std::swap(core_, other.core_);
    return *this;
  }

  ~chan() {
    if (core_ != nullptr && core_->handles.fetch_sub(1, std::memory_order_acq_rel) == 1) {
      detail::destroy_channel(core_);
    }
  }

  /// Blocks until the value is received or buffered. Throws `channel_closed`.
  void send(T&& value) const { put(value, true); }
  void send(const T& value) const { send(T(value)); }

  /// Sends only if that would not block; otherwise the value is left as it was.
  bool try_send(T&& value) const { return put(value, false); }
  bool try_send(const T& value) const { return try_send(T(value)); }

  /// Blocks until there is a value. Empty once the channel is closed and drained.
  std::optional<T> recv() const { return take(true); }
  /// Also empty if it would block.
  std::optional<T> try_recv() const { return take(false); }

  /// Wakes every blocked call. Buffered values can still be received.
  void close() const {
    if (!detail::close_channel(core_)) {
      detail::raise(channel_closed("weft: close of a closed channel"));
    }
  }

  bool closed() const noexcept { return detail::status_of(core_).closed; }
  /// How many values are in the buffer.
  std::size_t size() const noexcept { return detail::status_of(core_).size; }
  std::size_t capacity() const noexcept { return detail::status_of(core_).capacity; }

  /// Receives until the channel is closed and drained.
  iterator begin() const { return iterator(*this); }
  std::default_sentinel_t end() const noexcept { return {}; }

  bool operator==(const chan&) const = default;

 private:
  friend detail::channel_core* core_of(const chan& handle) noexcept { return handle.core_; }

  bool put(T& value, bool block) const {
    detail::outgoing<T> element(value);
    const detail::wait_status status = detail::channel_send(core_, element.address(), block);
    if (status == detail::wait_status::done) return true;
    element.take_back();
    if (status == detail::wait_status::closed) detail::raise(channel_closed());
    detail::raise_if_interrupted(status);
    return false;
  }

  std::optional<T> take(bool block) const {
    detail::incoming<T> element;
    const detail::wait_status status = detail::channel_receive(core_, element.address(), block);
    detail::raise_if_interrupted(status);
    return element.take(status);
  }

  detail::channel_core* core_;
};

template <typename T>
class chan<T>::iterator {
 public:
  using value_type = T;
  using difference_type = std::ptrdiff_t;

  explicit iterator(const chan& source) : source_(&source), value_(source.recv()) {}

  /// An rvalue, so that `for (T value : channel)` works for types that cannot be copied.
  T&& operator*() const { return std::move(*value_); }

  iterator& operator++() {
    // The last value goes before the wait, and T need not be assignable.
    value_.reset();
    if (std::optional<T> next = source_->recv()) value_.emplace(std::move(*next));
    return *this;
  }
  void operator++(int) { ++*this; }

  bool operator==(std::default_sentinel_t) const noexcept { return !value_.has_value(); }

 private:
  const chan* source_;
  mutable std::optional<T> value_;
};

}  // namespace weft
