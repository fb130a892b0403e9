#pragma once

#include <csignal>
#include <initializer_list>
#include <stdexcept>
#include <string>

#include "weft/chan.hpp"

namespace weft {

namespace detail {
/// False if the signal cannot be caught.
WEFT_API bool forward_signal(int number, channel_core* destination) noexcept;
}  // namespace detail

/// A channel that receives the numbers of these signals, in place of their usual effects.
///
///   weft::chan<int> signals = weft::notify_signals({SIGINT, SIGTERM});
///   signals.recv();
///
/// Each channel that asks for a signal gets it. One with 64 unread signals misses further ones.
/// Throws std::invalid_argument for a signal that cannot be caught.
inline chan<int> notify_signals(std::initializer_list<int> numbers) {
  chan<int> signals(64);
  for (const int number : numbers) {
    if (!detail::forward_signal(number, core_of(signals))) {
      detail::raise(
          std::invalid_argument("weft: signal " + std::to_string(number) + " cannot be caught"));
    }
  }
  return signals;
}

}  // namespace weft
