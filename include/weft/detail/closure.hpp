// Builds a goroutine's function and arguments in the runtime's own memory, and starts it.
#pragma once

#include <cstddef>
#include <functional>
#include <new>
#include <tuple>
#include <type_traits>
#include <utility>

#include "weft/detail/support.hpp"

namespace weft {
class wait_group;
}

namespace weft::detail {

struct goroutine;

struct closure_type {
  std::size_t size;
  std::size_t alignment;
  /// Calls the closure and then destroys it.
  void (*run)(void* closure);
  /// Starts on a large segment, for goroutines of which there are few.
  bool roomy;
};

struct unstarted_goroutine {
  goroutine* handle;
  void* closure;
};

WEFT_API unstarted_goroutine create_goroutine(const closure_type& type) noexcept;
WEFT_API void discard_goroutine(goroutine* handle) noexcept;
/// `group`, if any, counts the goroutine until its thread_locals have been destroyed.
WEFT_API void start_goroutine(goroutine* handle, wait_group* group) noexcept;

template <typename Function, typename... Arguments>
struct closure {
  static_assert(std::is_invocable_v<Function, Arguments...>,
                "a goroutine's function is called with rvalue copies of its arguments, as "
                "std::thread's is; use std::ref to pass a reference");

  static void run(void* storage) {
    auto& self = *static_cast<closure*>(storage);
    static_cast<void>(std::apply(std::move(self.function), std::move(self.arguments)));
    self.~closure();
  }

  Function function;
  [[no_unique_address]] std::tuple<Arguments...> arguments;
};

/// Gives the goroutine back if copying its closure throws.
struct discard_unless_started {
  goroutine* handle;
  ~discard_unless_started() {
    if (handle != nullptr) discard_goroutine(handle);
  }
};

/// This and its callers are inlined, so that the runtime's return address is the spawn site.
template <bool Roomy, typename Function, typename... Arguments>
[[gnu::always_inline]] inline void launch(wait_group* group, Function&& function,
                                          Arguments&&... arguments) {
  using stored = closure<std::decay_t<Function>, std::decay_t<Arguments>...>;
  static constexpr closure_type type{sizeof(stored), alignof(stored), &stored::run, Roomy};
  const unstarted_goroutine created = create_goroutine(type);
  discard_unless_started guard{created.handle};
  ::new (created.closure)
      stored{std::decay_t<Function>(std::forward<Function>(function)),
             std::tuple<std::decay_t<Arguments>...>(std::forward<Arguments>(arguments)...)};
  start_goroutine(std::exchange(guard.handle, nullptr), group);
}

}  // namespace weft::detail
