#include "diag/stall.hpp"

#include <unistd.h>

#include <algorithm>
#include <array>

#include "diag/census.hpp"
#include "diag/standstill.hpp"
#include "diag/text.hpp"
#include "sched/hooks/pause.hpp"
#include "sched/idle.hpp"
#include "sched/locals.hpp"
#include "sched/processor.hpp"
#include "sched/requests.hpp"
#include "world/hooks/symbols.hpp"
#include "world/map_lookup.hpp"
#include "world/stack_walk.hpp"

namespace weft::detail {
namespace {

constexpr int patience_in_seconds = 2;
/// The monitor asks about once a millisecond. Counting requests too leaves out the time for which
/// the whole process was stopped, by a debugger or by job control.
constexpr int least_requests = 500;

/// The goroutines that were last named.
constinit std::array<std::uint64_t, 64> named{};
constinit std::size_t named_count = 0;

bool is_stalled(const processor& watched, nanoseconds now) {
  return !watched.idle && watched.observed.requests >= least_requests &&
         now - watched.observed.turn_seen >= patience_in_seconds * second;
}

bool are_others_waiting(nanoseconds now) {
  return idle.processors == 0 && (any_runnable() || earliest_timer() <= now);
}

void report(const machine& owner, const goroutine& running) {
  std::uint64_t id = 0;
  std::array<char, longest_name + 1> name{};
  std::uintptr_t culprit = 0;
  bool is_holding = false;
  {
    const standstill still(standstill::occasion::inspection);
    if (!still.holds(owner) || owner.still.running != &running) return;
    id = running.id;
    if (const char* given = name_of(running); *given != '\0')
      std::copy_n(given, name.size(), name.begin());
    culprit = find_culprit(owner.still.where);
    is_holding = holds_processor(owner);
  }
  named[named_count++ % named.size()] = id;
  text output(STDERR_FILENO, text::writer::direct);
  output.append("weft: stall: goroutine ");
  print_identity(output, id, name.data());
  output.print(" has refused preemption for %d s while others wait; it is in %s",
               patience_in_seconds, kind_of_hold(culprit, is_holding));
  print_function_at(output, culprit);
}

}  // namespace

void watch_for_stalls(nanoseconds now) {
  for (const processor* each : all_processors()) {
    const machine* owner = is_stalled(*each, now) ? each->owner.load() : nullptr;
    // A stop of the world holds everything up, and has a complaint of its own.
    if (owner == nullptr || requested_stop.subject != nullptr || !are_others_waiting(now)) continue;
    const goroutine* running = owner->thread->claimed;
    if (running != nullptr && std::ranges::find(named, running->id) == named.end()) {
      report(*owner, *running);
    }
  }
}

}  // namespace weft::detail
