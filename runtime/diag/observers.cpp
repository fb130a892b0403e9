#include "sched/hooks/observers.hpp"

#include <algorithm>
#include <array>
#include <bit>

#include "os/clock.hpp"
#include "os/hooks/sanitizers.hpp"
#include "sched/hooks/trace.hpp"
#include "weft/scheduler.hpp"

namespace weft::detail {

constinit observer_state observers;

namespace {

/// In 31 bits, coarse time comes round after a year, and fine time after two minutes.
constexpr nanoseconds tick = 16 * millisecond;
constexpr nanoseconds fine_tick = 64;

constinit std::array<std::atomic<std::uint64_t>, latency_histogram::size> latencies{};

std::uint32_t in_ticks(nanoseconds time, nanoseconds unit) {
  return static_cast<std::uint32_t>(time / unit) & ~timed_bit;
}

nanoseconds elapsed(std::uint32_t since, nanoseconds now, nanoseconds unit) {
  return ((in_ticks(now, unit) - since) & ~timed_bit) * unit;
}

void begin_turn(goroutine& self) {
  trace::begin_slice(self);
  if ((self.since & timed_bit) == 0) return;
  const auto microseconds =
      static_cast<std::uint64_t>(elapsed(self.since, steady_now(), fine_tick) / microsecond);
  ++latencies[std::min<std::size_t>(std::bit_width(microseconds), latencies.size() - 1)];
  self.since = 0;
}

}  // namespace

void time_wake(goroutine& woken, waker cause) {
  if (!trace::is_on()) observers.wants_wake.store(false, std::memory_order_relaxed);
  const nanoseconds now = steady_now();
  woken.since = in_ticks(now, fine_tick) | timed_bit;
  trace::wake(woken, cause, now);
}

void* tell_of_switch(void* next, unsigned /*unused*/) {
  auto* entered = static_cast<goroutine*>(next);
  trace::end_slice(this_thread().own_processor);
  if (entered != nullptr) begin_turn(*entered);
  if (sanitizers::any()) sanitizers::switch_to(entered);
  return nullptr;
}

void observe_resumption(goroutine& self) {
  trace::end_slice(this_thread().own_processor);
  begin_turn(self);
  sanitizers::resume();
}

void start_observers() {
  trace::start();
  observers.wants_switches = trace::is_on() || sanitizers::any();
  observers.wants_wake = true;
  update_coarse_time(steady_now());
}

void update_coarse_time(nanoseconds now) {
  // Every P reads this cache line.
  if (const std::uint32_t ticks = in_ticks(now, tick); observers.coarse_time != ticks) {
    observers.coarse_time.store(ticks, std::memory_order_relaxed);
  }
}

nanoseconds time_spent_waiting(const goroutine& waiting, nanoseconds now) {
  return (waiting.since & timed_bit) != 0 ? 0 : elapsed(waiting.since, now, tick);
}

void read_latencies(std::span<std::uint64_t> counts) {
  std::ranges::copy(latencies, counts.begin());
}

}  // namespace weft::detail
