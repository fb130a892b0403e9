#pragma once

#include <cstddef>
#include <exception>
#include <functional>
#include <limits>
#include <memory>
#include <mutex>
#include <stop_token>
#include <type_traits>
#include <utility>

#include "weft/cancel_scope.hpp"
#include "weft/condition_variable.hpp"
#include "weft/detail/outcome.hpp"
#include "weft/mutex.hpp"
#include "weft/wait_group.hpp"

namespace weft {

/// Goroutines that succeed or fail together. The first exception stops the rest, and `wait`
/// rethrows it.
///
///   weft::task_group group;
///   group.set_limit(8);
///   for (const url& each : urls) group.go([&](std::stop_token stop) { fetch(each, stop); });
///   group.wait();
///
/// They run in a cancel_scope of the group's own, inside the one in which the group was made. So a
/// stop also interrupts their channel calls, sleeps and network calls.
class task_group {
 public:
  task_group() = default;
  task_group(const task_group&) = delete;
  task_group& operator=(const task_group&) = delete;

  /// Waits, and drops any exception. If an exception is what destroys the group, stops it first.
  ~task_group() {
    if (std::uncaught_exceptions() > exceptions_at_start_) request_stop();
    running_.wait();
  }

  /// Starts a goroutine, once fewer than the limit are running. As with std::jthread, the function
  /// gets a stop_token before its arguments if it takes one.
  template <typename Function, typename... Arguments>
  [[gnu::always_inline]] void go(Function&& function, Arguments&&... arguments) {
    running_.go(
        [this, scope = scope_for_child(), place = take_place()](auto&& work,
                                                                auto&&... values) mutable {
          const detail::entered_scope inherited(std::move(scope));
          detail::outcome<void> outcome;
          outcome.capture([&] {
            if constexpr (std::is_invocable_v<decltype(work), std::stop_token,
                                              decltype(values)...>) {
              std::invoke(std::forward<decltype(work)>(work), current_stop_token(),
                          std::forward<decltype(values)>(values)...);
            } else {
              std::invoke(std::forward<decltype(work)>(work),
                          std::forward<decltype(values)>(values)...);
            }
          });
          if (outcome.exception()) fail(outcome.exception());
        },
        std::forward<Function>(function), std::forward<Arguments>(arguments)...);
  }

  /// Waits for all of them, and rethrows the first exception.
  void wait() {
    running_.wait();
    std::unique_lock guard(lock_);
    const std::exception_ptr first = std::exchange(first_exception_, nullptr);
    guard.unlock();
    if (first) std::rethrow_exception(first);
  }

  /// The most that may run at once, which must be at least one.
  void set_limit(std::size_t limit) {
    if (limit == 0) detail::fail("task_group::set_limit: the limit must be at least 1");
    const std::scoped_lock guard(lock_);
    limit_ = limit;
    has_place_.notify_all();
  }

  void request_stop() noexcept { scope_->cancel(); }
  std::stop_token get_stop_token() const { return scope_->token(); }

 private:
  struct give_place_back {
    void operator()(task_group* group) const {
      const std::scoped_lock guard(group->lock_);
      --group->active_;
      group->has_place_.notify_one();
    }
  };

  std::unique_ptr<task_group, give_place_back> take_place() {
    std::unique_lock guard(lock_);
    has_place_.wait(guard, [this] { return active_ < limit_; });
    ++active_;
    return std::unique_ptr<task_group, give_place_back>(this);
  }

  /// A scope that was opened after the group was made binds the goroutines started inside it.
  std::shared_ptr<detail::scope_state> scope_for_child() const {
    const detail::cancellation* caller = detail::current_cancellation();
    if (caller == nullptr || caller == scope_.get() || caller == scope_->parent()) return scope_;
    return std::make_shared<detail::scope_state>(scope_->deadline, scope_->token());
  }

  void fail(const std::exception_ptr& exception) {
    {
      const std::scoped_lock guard(lock_);
      if (!first_exception_) first_exception_ = exception;
    }
    request_stop();
  }

  std::shared_ptr<detail::scope_state> scope_ =
      std::make_shared<detail::scope_state>(detail::no_deadline, std::stop_token());
  int exceptions_at_start_ = std::uncaught_exceptions();
  wait_group running_;

  mutex lock_;
  condition_variable has_place_;
  std::size_t limit_ = std::numeric_limits<std::size_t>::max();
  std::size_t active_ = 0;
  std::exception_ptr first_exception_;
};

}  // namespace weft
