#pragma once

#include <chrono>
#include <optional>
#include <stdexcept>

#include "weft/chan.hpp"
#include "weft/select.hpp"
#include "weft/wait_group.hpp"

namespace weft {

/// Sends the time on a channel once every period, without drifting. A receiver that falls behind
/// misses ticks; they do not pile up.
///
///   weft::ticker every(10ms);
///   for (;;) { every.channel().recv(); report(); }
class ticker {
 public:
  using time_point = std::chrono::steady_clock::time_point;

  /// Throws std::invalid_argument unless the period is longer than zero.
  template <typename Count, typename Period>
  explicit ticker(std::chrono::duration<Count, Period> period) {
    reset(period);
  }
  ~ticker() { stop(); }
  ticker(const ticker&) = delete;
  ticker& operator=(const ticker&) = delete;

  const chan<time_point>& channel() const noexcept { return ticks_; }

  /// No tick is received after this returns. The channel stays open.
  void stop() noexcept {
    if (stop_) stop_->close();
    stop_.reset();
    running_.wait();
    ticks_.try_recv();
  }

  /// Starts again from now.
  template <typename Count, typename Period>
  void reset(std::chrono::duration<Count, Period> period) {
    const std::chrono::nanoseconds step(detail::to_nanoseconds(period));
    if (step.count() <= 0) {
      detail::raise(std::invalid_argument("weft: a ticker's period must be longer than zero"));
    }
    stop();
    running_.go(tick, ticks_, stop_.emplace(),
                time_point(std::chrono::nanoseconds(detail::to_deadline(step))), step);
  }

 private:
  static void tick(const chan<time_point>& ticks, const chan<char>& stop, time_point next,
                   std::chrono::nanoseconds step) {
    while (select(on_recv(stop), on_timeout(next)) != 0) {
      const time_point now = std::chrono::steady_clock::now();
      ticks.try_send(now);
      next += step * (1 + (now - next) / step);
    }
  }

  chan<time_point> ticks_{1};
  std::optional<chan<char>> stop_;
  wait_group running_;
};

}  // namespace weft
