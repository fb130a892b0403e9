#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

namespace weft::detail {

/// Why a goroutine last left its P, or a plain thread last blocked.
enum class pause_reason : std::uint8_t {
  none,
  // It blocked in Weft.
  send,
  receive,
  select,
  sleep,
  network,
  mutex,
  shared_mutex,
  condition_variable,
  semaphore,
  wait_group,
  turnstile,
  // It did not.
  yield,
  preempted_by_signal,
  preempted_at_check,
  handed_off,
  suspended,
  ended,
};

inline constexpr auto pause_reason_names = std::to_array<const char*>(
    {"", "channel send", "channel receive", "select", "sleep", "network", "mutex", "shared_mutex",
     "condition_variable", "semaphore", "wait_group or task", "native lock", "yielded",
     "preempted by signal", "preempted at a check", "handed off", "suspended", "ended"});
static_assert(pause_reason_names.size() == static_cast<std::size_t>(pause_reason::ended) + 1);

constexpr const char* name_of(pause_reason reason) {
  return pause_reason_names[static_cast<std::size_t>(reason)];
}

constexpr bool is_blocking(pause_reason reason) {
  return reason != pause_reason::none && reason < pause_reason::yield;
}

}  // namespace weft::detail
