// Starting goroutines.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>
#include <type_traits>
#include <utility>

#include "weft/detail/closure.hpp"
#include "weft/detail/outcome.hpp"
#include "weft/detail/roots.hpp"
#include "weft/wait_group.hpp"

namespace weft {

/// Starts a goroutine, from any thread. The function and arguments are copied as for std::thread.
/// An exception that escapes it ends the process.
///
///   weft::go([](int id) { serve(id); }, 7);
template <typename Function, typename... Arguments>
[[gnu::always_inline]] inline void go(Function&& function, Arguments&&... arguments) {
  detail::launch<false>(nullptr, std::forward<Function>(function),
                        std::forward<Arguments>(arguments)...);
}

/// Runs a function as a goroutine, waits for it, and returns its result or rethrows.
///
///   int main() { return weft::run([] { return serve(); }); }
template <typename Function, typename... Arguments>
[[gnu::always_inline]] inline std::invoke_result_t<Function, Arguments...> run(
    Function&& function, Arguments&&... arguments) {
  detail::outcome<std::invoke_result_t<Function, Arguments...>> outcome;
  // These may be on the stack of a plain thread, which a stopped world does not look at.
  const detail::root_range roots[] = {detail::roots_in(outcome), detail::roots_in(function),
                                      detail::roots_in(arguments)...};
  wait_group finished;
  detail::launch<true>(&finished, [&] {
    outcome.capture(std::forward<Function>(function), std::forward<Arguments>(arguments)...);
  });
  finished.wait();
  return outcome.take();
}

/// Lets other goroutines run. On a plain thread it yields the thread.
WEFT_API void yield() noexcept;

/// A number that no other goroutine of this process has had; 0 on a plain thread.
WEFT_API std::uint64_t goroutine_id() noexcept;

namespace detail {
WEFT_API void set_name(const char* text, std::size_t length) noexcept;
}

/// Names the calling goroutine in dumps and messages. On a plain thread it does nothing.
inline void set_name(std::string_view name) noexcept { detail::set_name(name.data(), name.size()); }

/// How many goroutines have been started and have not ended.
WEFT_API std::size_t num_goroutines() noexcept;

}  // namespace weft
