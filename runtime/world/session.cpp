// Stoppers take turns at a turnstile, where a goroutine parks like any other and so holds up
// nobody's stop.

#include "world/session.hpp"

#include <utility>

#include "os/hooks/sanitizers.hpp"
#include "sched/hooks/lifetime.hpp"
#include "sched/hooks/trace.hpp"
#include "sched/locals.hpp"
#include "sched/roots.hpp"
#include "sync/turnstile.hpp"
#include "world/goroutine_blocks.hpp"
#include "world/stack_roots.hpp"
#include "world/stack_walk.hpp"
#include "world/stop.hpp"

namespace weft::detail {
namespace {

/// Written by the one whose turn it is.
struct {
  /// That goroutine, or that plain thread's state.
  std::atomic<const void*> owner{nullptr};
  /// Null unless every goroutine is stopped.
  const stop* of_world = nullptr;
  /// Where the owner stands, if it is a goroutine.
  const position* own_position = nullptr;
  place_cache places;
} constinit current;

const void* identity() {
  const thread_state& thread = this_thread();
  return thread.running != nullptr ? static_cast<const void*>(thread.running) : &thread;
}

class turn {
 public:
  turn() : in_front_((prepare(), &current)) {
    current.owner = identity();
    current.places.clear();
  }
  ~turn() { current.owner = nullptr; }
  turn(const turn&) = delete;
  turn& operator=(const turn&) = delete;

 private:
  static void prepare() {
    if (this_thread().own_processor == nullptr) start_runtime();
    if (current.owner == identity()) {
      fatal("suspend cannot be nested with another suspend or with stop_the_world");
    }
  }

  turnstile in_front_;
};

/// Makes a goroutine behave as a plain thread would: it is not preempted, and a blocking call does
/// not look for another goroutine to run.
class processor_put_aside {
 public:
  processor_put_aside() : thread_(this_thread()) {
    ++thread_.travelling.holds;
    thread_.stops_world = true;
    processor_ = std::exchange(thread_.own_processor, nullptr);
  }
  ~processor_put_aside() {
    thread_.own_processor = processor_;
    thread_.stops_world = false;
    --thread_.travelling.holds;
  }
  processor_put_aside(const processor_put_aside&) = delete;
  processor_put_aside& operator=(const processor_put_aside&) = delete;

 private:
  thread_state& thread_;
  processor* processor_;
};

template <typename Argument>
void call_program(callback<Argument> function, Argument argument) {
  function.call(function.target, argument);
  answer_monitor();
}

/// Calls `use` with the goroutine's position, if it has begun.
template <typename Use>
void with_position(const stopped_goroutine& stopped, Use use) {
  if (stopped.where != nullptr) {
    use(*stopped.where);
  } else if (const void* context = stopped.subject.context.load(std::memory_order_acquire)) {
    use(position{frame_of_context(context), stopped.subject.travelling.stack});
  }
}

}  // namespace

goroutine_status stopped_goroutine::status() const {
  if (where != nullptr && where->behind_gate) return goroutine_status::foreign;
  switch (subject.state.load(std::memory_order_relaxed)) {
    case goroutine_state::running:
      return goroutine_status::running;
    case goroutine_state::waiting:
      return goroutine_status::waiting;
    default:
      return goroutine_status::runnable;
  }
}

std::size_t stopped_goroutine::trace(std::span<void*> addresses) const {
  std::size_t count = 0;
  with_position(*this, [&](const position& start) {
    for (stack_walk walk(start, &current.places); walk.next();) {
      const code_place& place = walk.place();
      if (place.kind != code_kind::managed && place.kind != code_kind::foreign) continue;
      if (count < addresses.size()) addresses[count] = reinterpret_cast<void*>(place.address);
      ++count;
    }
  });
  return count;
}

void stopped_goroutine::report(scan kind, root_sink& sink) const {
  // A function object is called where it was built, so this holds a running one's captures too.
  const std::span<const std::byte> closure = closure_bytes(subject);
  sink.add_range(closure.data(), closure.size());
  if (subject.has_begun) report_locals(subject, sink);
  with_position(*this,
                [&](const position& start) { report_stack(start, kind, current.places, sink); });
}

void with_world_stopped(callback<std::nullptr_t> inside) {
  if (current.owner == identity() && current.of_world != nullptr) {
    call_program(inside, nullptr);
    return;
  }
  {
    const turn mine;
    const processor_put_aside aside;
    trace::stop traced;
    const stop everyone(nullptr);
    traced.note_stopped();
    const sanitizers::stopped_world sanitized;
    position here;
    here.capture(this_thread());
    struct published {
      ~published() { current.of_world = nullptr; }
    } const until_the_end;
    current.of_world = &everyone;
    current.own_position = &here;
    call_program(inside, nullptr);
  }
  // A loop of stops may never be caught outside one.
  if (this_thread().preemption_requested.load(std::memory_order_relaxed)) weft_checkpoint();
}

void visit_goroutines(callback<stopped_goroutine> visit, bool unborn) {
  if (current.owner != identity() || current.of_world == nullptr) {
    fatal("a weft::world may be used only by the callback that was given it");
  }
  if (const goroutine* self = this_thread().running) {
    call_program(visit, {*self, current.own_position});
  }
  for (const machine* each = current.of_world->machines(); each != nullptr;
       each = each->next_stopped) {
    if (is_alive(*each->stopped)) call_program(visit, {*each->stopped, &each->where});
  }
  for_each_block([&](const goroutine& each) {
    if (is_alive(each) ? !each.is_on_thread() : unborn && each.type != nullptr) {
      call_program(visit, {each, nullptr});
    }
  });
}

bool with_goroutine_stopped(std::uint64_t id, callback<stopped_goroutine> inside) {
  const turn mine;
  if (const goroutine* self = this_thread().running; self != nullptr && self->id == id) {
    position here;
    here.capture(this_thread());
    call_program(inside, {*self, &here});
    return true;
  }

  const goroutine* found = nullptr;
  const auto matches = [id](const goroutine& block) { return is_alive(block) && block.id == id; };
  for_each_block([&](const goroutine& each) { found = matches(each) ? &each : found; });
  if (found == nullptr) return false;
  const stop one(found);
  const sanitizers::stopped_world sanitized;
  // It may have ended meanwhile, and its block may have been used again.
  if (!matches(*found)) return false;
  call_program(inside, {*found, one.machines() != nullptr ? &one.machines()->where : nullptr});
  return true;
}

}  // namespace weft::detail
