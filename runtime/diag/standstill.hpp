// Freezing every goroutine at once, wherever it is, to read its stack.
#pragma once

#include <ucontext.h>

#include <cstdint>

#include "os/system_call.hpp"

namespace weft::detail {

struct machine;

/// Holds every machine but the caller's for as long as it lives. They may be holding any lock, so
/// until then the caller must take none: it may not allocate, grow a stack, or call what a
/// sanitizer stands in for.
class standstill {
 public:
  enum class occasion : bool {
    /// The program will go on and must notice nothing, so foreign code is not interrupted.
    inspection,
    /// The process is about to end. The threads stay frozen for a second longer, so that they can
    /// only get in the way if the program's last handlers turn out to need them.
    death,
  };

  explicit standstill(occasion why);
  ~standstill();
  standstill(const standstill&) = delete;
  standstill& operator=(const standstill&) = delete;

  /// The machines, linked through `next_living`.
  [[nodiscard]] machine* machines() const { return machines_; }
  /// Whether the machine's `still` describes it. If not, it has not answered.
  [[nodiscard]] bool holds(const machine& target) const;

 private:
  bool take_round(bool first);

  occasion why_;
  bool has_lock_;
  machine* machines_;
  std::uint32_t number_ = 0;
};

/// For a signal handler: waits here if a standstill wants the thread.
void stand_still_if_asked(const ucontext_t& context);

/// For a thread that no standstill freezes, but that must not act during one.
void outwait_standstill();

}  // namespace weft::detail
