#pragma once

#include <chrono>
#include <concepts>
#include <cstddef>
#include <memory>
#include <ranges>
#include <stop_token>
#include <type_traits>
#include <utility>

#include "weft/chan.hpp"
#include "weft/detail/select_cases.hpp"

namespace weft {

/// Waits until one of the cases is ready, runs that one's handler, and returns its index. Among
/// cases that are ready, each is equally likely.
///
///   weft::select(weft::on_recv(jobs, [](std::optional<job> next) { ... }),
///                weft::on_send(results, std::move(result), [] { ... }),
///                weft::on_timeout(5ms, [] { ... }));
///
/// It allocates nothing, unless an `on_recv_any` takes it past 16 channels. Inside a cancel_scope
/// that has ended it throws std::system_error, unless it has an `otherwise` or a ready `on_stop`.
template <typename... Cases>
  requires(!std::is_const_v<std::remove_reference_t<Cases>> && ...)
std::size_t select(Cases&&... cases) {
  constexpr bool fixed = (std::remove_reference_t<Cases>::has_fixed_size && ...);
  constexpr std::size_t local_room = sizeof...(Cases) + (fixed && sizeof...(Cases) != 0 ? 0 : 16);
  detail::select_operation local[local_room];
  std::unique_ptr<detail::select_operation[]> allocated;
  if constexpr (!fixed) {
    if (const std::size_t needed = (cases.size() + ...); needed > local_room) {
      allocated = std::make_unique_for_overwrite<detail::select_operation[]>(needed);
    }
  }
  return detail::run_select(allocated ? allocated.get() : local,
                            typename std::remove_reference_t<Cases>::armed(cases)...);
}

/// Receives. The handler gets an empty value once the channel is closed and drained.
template <typename T, std::invocable<std::optional<T>> Handler = detail::do_nothing>
detail::receive_case<T, Handler> on_recv(const chan<T>& source, Handler handler = {}) {
  return {{}, core_of(source), std::move(handler)};
}

/// Receives from any of a range of channels. The handler also gets the channel's place in it.
template <std::ranges::sized_range Channels, typename Handler = detail::do_nothing>
auto on_recv_any(Channels&& sources, Handler handler = {}) {
  using element = std::ranges::range_value_t<Channels>::value_type;
  return detail::receive_any_case<element, Channels, Handler>{std::forward<Channels>(sources),
                                                              std::move(handler)};
}

/// Sends, or throws `channel_closed`. An rvalue, or an object that cannot be copied, is moved from
/// only if this case is chosen; anything else is copied. The one exception is an rvalue of another
/// type that cannot be copied and whose conversion may throw: that is converted at once.
template <typename T, std::convertible_to<T> Value = T, std::invocable Handler = detail::do_nothing>
auto on_send(const chan<T>& destination, Value&& value, Handler handler = {}) {
  if constexpr (std::is_same_v<Value, T> && !std::is_trivially_copyable_v<T>) {
    return detail::send_case<T, T&, Handler>{{}, core_of(destination), value, std::move(handler)};
  } else if constexpr (std::is_class_v<Value> && !std::is_const_v<Value> && !detail::boxed<T> &&
                       !std::is_trivially_copyable_v<T> && !std::is_trivially_copyable_v<Value> &&
                       std::is_nothrow_constructible_v<T, Value>) {
    return detail::converting_send_case<T, Value, Handler>{
        {}, core_of(destination), value, std::move(handler)};
  } else if constexpr (std::is_convertible_v<Value&, T>) {
    return detail::send_case<T, T, Handler>{
        {}, core_of(destination), static_cast<T>(value), std::move(handler)};
  } else {
    return detail::send_case<T, T, Handler>{
        {}, core_of(destination), static_cast<T>(std::forward<Value>(value)), std::move(handler)};
  }
}

template <typename T, std::invocable Handler = detail::do_nothing>
  requires(!std::is_copy_constructible_v<T>)
detail::send_case<T, T&, Handler> on_send(const chan<T>& destination, T& value,
                                          Handler handler = {}) {
  return {{}, core_of(destination), value, std::move(handler)};
}

/// Runs if no other case has become ready in time.
template <typename Count, typename Period, std::invocable Handler = detail::do_nothing>
detail::limit_case<detail::limit_kind::timeout, Handler> on_timeout(
    std::chrono::duration<Count, Period> timeout, Handler handler = {}) {
  return {{}, detail::to_nanoseconds(timeout), std::move(handler)};
}

template <typename Clock, typename Duration, std::invocable Handler = detail::do_nothing>
detail::limit_case<detail::limit_kind::deadline, Handler> on_timeout(
    std::chrono::time_point<Clock, Duration> deadline, Handler handler = {}) {
  return {{}, detail::to_deadline(deadline), std::move(handler)};
}

/// Ready once a stop has been requested.
template <std::invocable Handler = detail::do_nothing>
detail::stop_case<Handler> on_stop(std::stop_token token, Handler handler = {}) {
  return {{}, std::move(token), std::move(handler)};
}

/// Runs if no other case is ready now.
template <std::invocable Handler = detail::do_nothing>
detail::limit_case<detail::limit_kind::no_wait, Handler> otherwise(Handler handler = {}) {
  return {{}, 0, std::move(handler)};
}

/// The case if `enabled`, and otherwise one that is never ready.
template <typename Case>
detail::conditional_case<Case> when(bool enabled, Case inner) {
  return {enabled, std::move(inner)};
}

}  // namespace weft
