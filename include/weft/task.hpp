#pragma once

#include <memory>
#include <stdexcept>
#include <type_traits>
#include <utility>

#include "weft/cancel_scope.hpp"
#include "weft/detail/outcome.hpp"
#include "weft/detail/roots.hpp"
#include "weft/wait_group.hpp"

namespace weft {

/// A goroutine's result. Destroying or overwriting a task waits for the goroutine, and drops a
/// result or an exception that nobody asked for.
///
///   weft::task<page> first = weft::spawn(fetch, "a");
///   weft::task<page> second = weft::spawn(fetch, "b");
///   merge(first.get(), second.get());
template <typename T>
class task {
 public:
  task() noexcept = default;

  /// Waits, and returns the result or rethrows. The task is then no longer valid.
  T get() {
    wait();
    const std::unique_ptr<state> finished = std::move(state_);
    return finished->outcome.take();
  }

  void wait() const { checked().running.wait(); }
  /// Whether `get` would return at once.
  bool ready() const { return checked().running.finished(); }
  bool valid() const noexcept { return state_ != nullptr; }

  template <typename Function, typename... Arguments>
  friend auto spawn(Function&& function, Arguments&&... arguments);

 private:
  struct state {
    ~state() { running.wait(); }

    detail::outcome<T> outcome;
    detail::root_range roots{&outcome, std::is_void_v<T> ? 0 : sizeof outcome};
    wait_group running;
  };

  state& checked() const {
    if (state_ == nullptr) {
      detail::raise(std::logic_error("weft: this task is empty, or its result has been taken"));
    }
    return *state_;
  }

  std::unique_ptr<state> state_;
};

/// As `go`, but gives a task, and the goroutine runs in the caller's cancel_scope.
template <typename Function, typename... Arguments>
[[nodiscard, gnu::always_inline]] inline auto spawn(Function&& function, Arguments&&... arguments) {
  using result = std::invoke_result_t<std::decay_t<Function>, std::decay_t<Arguments>...>;
  task<result> spawned;
  spawned.state_ = std::make_unique<typename task<result>::state>();
  spawned.state_->running.go(
      [outcome = &spawned.state_->outcome,
       scope = detail::scope_state::current()](auto&&... call) mutable {
        const detail::entered_scope inherited(std::move(scope));
        outcome->capture(std::forward<decltype(call)>(call)...);
      },
      std::forward<Function>(function), std::forward<Arguments>(arguments)...);
  return spawned;
}

}  // namespace weft
