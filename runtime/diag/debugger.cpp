// weft-gdb.py knows the runtime's structures only by the names in this table, so it needs no debug
// information, works on stripped programs and core files, and follows any change of layout.

#include "diag/debugger.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "os/own_status.hpp"
#include "sched/locals.hpp"
#include "sched/machine.hpp"

namespace weft::detail {

extern "C" {
/// It ends with a null name, and is empty until the runtime starts.
WEFT_API constinit std::array<named_number, 48> WEFT_ABI_SYMBOL(layout){};
}

namespace {

constinit std::atomic<bool> traced{false};

}  // namespace

bool is_being_debugged() { return traced.load(std::memory_order_relaxed); }

void watch_for_debugger(nanoseconds now) {
  static constinit nanoseconds last_look = 0;
  static constinit nanoseconds last_asked = 0;
  // Asking takes some microseconds. A debugger that attaches stops the monitor, which shows.
  const bool may_have_been_stopped = now - std::exchange(last_look, now) > 5 * millisecond;
  if (traced ? now - last_asked < second : !may_have_been_stopped) return;
  last_asked = now;
  traced = own_status("TracerPid").value_or(0) != 0;
}

void describe_runtime_to_debuggers() {
  const span_list_layout spans = layout_of_goroutine_spans();
  const name_layout names = layout_of_names();
  const auto state = [](goroutine_state value) { return static_cast<std::uint64_t>(value); };
  const auto entries = std::to_array<named_number>({
      {"text.begin", reinterpret_cast<std::uintptr_t>(weft_text_begin)},
      {"text.end", reinterpret_cast<std::uintptr_t>(weft_text_end)},
      {"spans", reinterpret_cast<std::uintptr_t>(spans.newest)},
      {"span.older", spans.older},
      {"span.begin", spans.begin},
      {"span.carved", spans.carved},
      {"goroutine.size", sizeof(goroutine)},
      {"goroutine.context", offsetof(goroutine, context)},
      {"goroutine.id", offsetof(goroutine, id)},
      {"goroutine.locals", offsetof(goroutine, locals)},
      {"goroutine.state", offsetof(goroutine, state)},
      {"goroutine.paused_for", offsetof(goroutine, paused_for)},
      {"reasons", reinterpret_cast<std::uintptr_t>(pause_reason_names.data())},
      {"state.runnable", state(goroutine_state::runnable)},
      {"state.running", state(goroutine_state::running)},
      {"state.waiting", state(goroutine_state::waiting)},
      {"local.older", names.older},
      {"local.is_name", names.is_name},
      {"local.object", names.object},
      {"thread", distance_to_thread_state()},
      {"thread.running", offsetof(thread_state, running)},
      {"thread.mode", offsetof(thread_state, mode)},
      {"thread.pins", offsetof(thread_state, pins)},
      {"foreign.new", static_cast<std::uint64_t>(thread_mode::foreign)},
      {"foreign.seen", static_cast<std::uint64_t>(thread_mode::foreign_seen)},
  });
  const auto context = layout_of_context();
  auto& table = WEFT_ABI_SYMBOL(layout);
  static_assert(entries.size() + context.size() < WEFT_ABI_SYMBOL(layout).size());
  std::ranges::copy(context, std::ranges::copy(entries, table.begin()).out);
}

}  // namespace weft::detail
