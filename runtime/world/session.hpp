// Who may stop goroutines, and what there is to see while they are stopped.
#pragma once

#include <cstddef>
#include <span>

#include "sched/goroutine.hpp"
#include "stack/position.hpp"
#include "weft/world.hpp"

namespace weft::detail {

class root_sink;

struct stopped_goroutine {
  const goroutine& subject;
  /// Null unless it is on a thread.
  const position* where;

  [[nodiscard]] goroutine_status status() const;
  /// As goroutine_view::backtrace.
  std::size_t trace(std::span<void*> addresses) const;  // NOLINT(modernize-use-nodiscard)
  void report(scan kind, root_sink& sink) const;
};

/// Calls `inside` with every other goroutine stopped. Such calls nest.
void with_world_stopped(callback<std::nullptr_t> inside);

/// Call inside that. Leaves out goroutines whose closures are still being built, unless `unborn`.
void visit_goroutines(callback<stopped_goroutine> visit, bool unborn = false);

/// False if there is no such goroutine.
bool with_goroutine_stopped(std::uint64_t id, callback<stopped_goroutine> inside);

}  // namespace weft::detail
