// Scopes that restrict the scheduler. On a plain thread they do nothing.
#pragma once

#include "weft/detail/support.hpp"

namespace weft {

/// The goroutine keeps its P inside the scope, unless it blocks in a Weft call. Scopes nest.
///
///   { weft::no_preempt guard; update_both(left, right); }
class no_preempt {
 public:
  WEFT_API no_preempt() noexcept;
  WEFT_API ~no_preempt();
  no_preempt(const no_preempt&) = delete;
  no_preempt& operator=(const no_preempt&) = delete;
};

/// The goroutine and its OS thread belong to each other inside the scope, even across blocking
/// Weft calls. It can still be preempted: the thread then sleeps. Scopes nest.
///
///   { weft::thread_pin pin; make_current(context); draw(frames.recv()); }
class thread_pin {
 public:
  WEFT_API thread_pin() noexcept;
  WEFT_API ~thread_pin();
  thread_pin(const thread_pin&) = delete;
  thread_pin& operator=(const thread_pin&) = delete;
};

}  // namespace weft
