// Bringing goroutines to a halt, and letting them go again.
#pragma once

#include <cstdint>
#include <optional>

#include "sched/requests.hpp"

namespace weft::detail {

/// A stop, for as long as it lives. There may be only one at a time, and it must not be made by a
/// goroutine that it stops, unless it stops everyone.
class stop {
 public:
  /// Returns once `subject` has stopped or ended. Null stands for every goroutine but the caller.
  explicit stop(const goroutine* subject);
  ~stop();
  stop(const stop&) = delete;
  stop& operator=(const stop&) = delete;

  /// The machines whose goroutines are stopped on them, linked through `next_stopped`. Any other
  /// stopped goroutine has a context, or has not begun.
  [[nodiscard]] const machine* machines() const { return stopped_; }

  /// A goroutine that has yet to stop.
  struct laggard {
    std::uint64_t id = 0;
    /// In the function to blame, if that is known.
    std::uintptr_t address = 0;
    bool holding = false;
    /// It has stopped after all, since the round looked.
    bool settling = false;
  };

 private:
  void request();
  void withdraw();
  /// The goroutine that this machine has yet to be seen to stop, if any.
  [[nodiscard]] const goroutine* pending_on(const machine& target) const;
  bool settle(machine& target) WEFT_REQUIRES(requester_lock);
  std::optional<laggard> take_round(bool first);

  const goroutine* subject_;
  machine* stopped_ = nullptr;
};

}  // namespace weft::detail
