#pragma once

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstdint>
#include <memory>
#include <optional>
#include <stop_token>
#include <utility>

#include "weft/goroutine.hpp"
#include "weft/select.hpp"

namespace weft {
namespace detail {

/// A scope's state, which the tasks that inherit it keep alive. It ends when its parent does, when
/// its token is stopped, or at its deadline.
class scope_state : public cancellation, public std::enable_shared_from_this<scope_state> {
 public:
  /// The caller's innermost scope; null if there is none.
  static std::shared_ptr<scope_state> current() {
    cancellation* innermost = current_cancellation();
    return innermost != nullptr ? static_cast<scope_state*>(innermost)->shared_from_this()
                                : nullptr;
  }

  scope_state(std::int64_t own_deadline, const std::stop_token& token) : parent_(current()) {
    deadline = parent_ != nullptr ? std::min(own_deadline, parent_->deadline) : own_deadline;
    catch_up = [](cancellation& self) noexcept {
      auto* each = static_cast<scope_state*>(&self);
      for (; each != nullptr && each->is_past_deadline(); each = each->parent_.get()) each->end();
    };
    if (parent_ != nullptr) from_parent_.emplace(parent_->source_.get_token(), canceller{this});
    if (token.stop_possible()) from_token_.emplace(token, canceller{this});
  }

  ~scope_state() {
    if (destroyed_) destroyed_->close();
  }

  scope_state(const scope_state&) = delete;
  scope_state& operator=(const scope_state&) = delete;

  /// The owner may let go of the scope as soon as it sees the token stopped, so this holds on.
  void cancel() noexcept { shared_from_this()->end(); }

  std::stop_token token() {
    if (is_past_deadline()) {
      cancel();
    } else if (deadline != no_deadline && !watched_.exchange(true)) {
      watch_deadline();
    }
    return source_.get_token();
  }

  const scope_state* parent() const { return parent_.get(); }

 private:
  struct canceller {
    scope_state* scope;
    void operator()() const noexcept { scope->end(); }
  };

  void end() noexcept {
    const wait_status reason = is_past_deadline() ? wait_status::timed_out : wait_status::cancelled;
    // First, so that whoever is woken finds the token stopped.
    source_.request_stop();
    set_latch(stopped, reason);
  }

  bool is_past_deadline() const {
    return deadline != no_deadline && steady_time_after(0) >= deadline;
  }

  /// Blocking calls mind the deadline themselves. Only a token needs somebody to stop it.
  void watch_deadline() {
    const std::chrono::steady_clock::time_point when{std::chrono::nanoseconds(deadline)};
    weft::go([weak = weak_from_this(), destroyed = destroyed_.emplace(), when] {
      select(on_recv(destroyed), on_timeout(when, [&] {
               if (const auto scope = weak.lock()) scope->cancel();
             }));
    });
  }

  std::shared_ptr<scope_state> parent_;
  std::stop_source source_;
  std::atomic<bool> watched_{false};
  std::optional<chan<char>> destroyed_;
  // Last, so that no callback is running by the time the rest is destroyed.
  std::optional<std::stop_callback<canceller>> from_parent_;
  std::optional<std::stop_callback<canceller>> from_token_;
};

/// Makes a scope, or none, the caller's innermost for a while.
class entered_scope {
 public:
  explicit entered_scope(std::shared_ptr<scope_state> scope) noexcept
      : scope_(std::move(scope)), outer_(exchange_cancellation(scope_.get())) {}
  ~entered_scope() { exchange_cancellation(outer_); }
  entered_scope(const entered_scope&) = delete;
  entered_scope& operator=(const entered_scope&) = delete;

  scope_state& get() const noexcept { return *scope_; }

 private:
  std::shared_ptr<scope_state> scope_;
  cancellation* outer_;
};

}  // namespace detail

/// Gives the code inside a deadline, or lets a stop_token cancel it. Once the scope has ended,
/// channel calls, selects, sleeps and network calls inside throw std::system_error, with
/// errc::timed_out or errc::operation_canceled. Locks and waits for tasks are not interrupted.
///
///   weft::cancel_scope scope(200ms);
///   reply answer = *replies.recv();
///
/// Scopes nest, and `spawn` and `task_group` inherit them; `go` does not.
class cancel_scope {
 public:
  template <typename Count, typename Period>
  explicit cancel_scope(std::chrono::duration<Count, Period> timeout)
      : cancel_scope(detail::to_deadline(timeout), {}) {}

  template <typename Clock, typename Duration>
  explicit cancel_scope(std::chrono::time_point<Clock, Duration> deadline)
      : cancel_scope(detail::to_deadline(deadline), {}) {}

  explicit cancel_scope(const std::stop_token& token = {})
      : cancel_scope(detail::no_deadline, token) {}

  /// Ends the scope now. Any goroutine or thread may call it.
  void cancel() const noexcept { entered_.get().cancel(); }

 private:
  cancel_scope(std::int64_t deadline, const std::stop_token& token)
      : entered_(std::make_shared<detail::scope_state>(deadline, token)) {}

  detail::entered_scope entered_;
};

/// A token that is stopped when the caller's innermost scope ends. Outside any, it never is.
inline std::stop_token current_stop_token() {
  detail::cancellation* innermost = detail::current_cancellation();
  return innermost != nullptr ? static_cast<detail::scope_state*>(innermost)->token()
                              : std::stop_token();
}

}  // namespace weft
