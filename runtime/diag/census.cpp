#include "diag/census.hpp"

#include <algorithm>
#include <array>
#include <cinttypes>
#include <new>
#include <tuple>
#include <utility>

#include "diag/standstill.hpp"
#include "diag/text.hpp"
#include "os/clock.hpp"
#include "sched/hooks/observers.hpp"
#include "sched/locals.hpp"
#include "sched/machine.hpp"
#include "stack/address_space.hpp"
#include "weft/world.hpp"
#include "world/goroutine_blocks.hpp"
#include "world/hooks/symbols.hpp"
#include "world/stack_walk.hpp"

namespace weft::detail {
namespace {

constexpr std::size_t chunk_size = std::size_t{4} << 20U;
constexpr std::size_t bucket_count = 16381;

/// What the members of a group have in common.
struct likeness {
  goroutine_status status{};
  pause_reason reason{};
  bool has_begun = false;
  const void* spawn_site = nullptr;
  call_stack stack;

  bool operator==(const likeness& other) const {
    return status == other.status && reason == other.reason && has_begun == other.has_begun &&
           spawn_site == other.spawn_site &&
           std::ranges::equal(stack.frames(), other.stack.frames());
  }

  [[nodiscard]] std::size_t hash() const {
    auto sum = reinterpret_cast<std::size_t>(spawn_site);
    for (const std::uintptr_t address : stack.frames()) sum = 31 * sum + address;
    return sum;
  }
};

struct member {
  std::uint64_t id = 0;
  const char* name = "";

  /// Those with names are listed first, and then the oldest.
  bool operator<(const member& other) const {
    return std::tuple(*name == '\0', id) < std::tuple(*other.name == '\0', other.id);
  }
};

goroutine_status status_of(const goroutine& asked, bool is_foreign) {
  if (is_foreign) return goroutine_status::foreign;
  const goroutine_state state = asked.state;
  if (state == goroutine_state::waiting) return goroutine_status::waiting;
  return state == goroutine_state::running ? goroutine_status::running : goroutine_status::runnable;
}

void print_waits(text& output, nanoseconds shortest, nanoseconds longest) {
  constexpr nanoseconds tenth = second / 10;
  const auto print_seconds = [&](const char* before, nanoseconds time) {
    output.print(" %s %" PRId64 ".%" PRId64, before, time / second, time % second / tenth);
  };
  print_seconds("for", shortest);
  if (longest / tenth != shortest / tenth) print_seconds("to", longest);
  output.append(" s");
}

void add_frames(call_stack& stack, const position& where, place_cache* cache) {
  for (stack_walk walk(where, cache); walk.next();) {
    const code_place& place = walk.place();
    const bool shown = place.kind == code_kind::managed || place.kind == code_kind::foreign;
    if (shown && !stack.add(place.address)) break;
  }
}

}  // namespace

struct census::group {
  group* next_in_bucket = nullptr;
  likeness shared;
  std::size_t count = 0;
  nanoseconds shortest_wait = forever;
  nanoseconds longest_wait = 0;
  /// The first few, in order.
  std::array<member, 16> members{};

  [[nodiscard]] std::size_t listed() const { return std::min(count, members.size()); }

  /// Gives the member's entry; null if it is not listed.
  member* add(const member& added) {
    if (count++ >= members.size() && members.back() < added) return nullptr;
    member* place = &members[listed() - 1];
    for (; place != members.data() && added < place[-1]; --place) *place = place[-1];
    return &(*place = added);
  }

  void print(text& output) const {
    output.print("\n%zu goroutine%s %s", count, count == 1 ? "" : "s", name_of(shared.status));
    if (shared.reason != pause_reason::none) output.print(" (%s)", name_of(shared.reason));
    if (shared.status == goroutine_status::waiting)
      print_waits(output, shortest_wait, longest_wait);
    output.append(":");
    for (const member& each : std::span(members).first(listed())) {
      output.append(&each == members.data() ? " " : ", ");
      print_identity(output, each.id, each.name);
    }
    if (count > listed()) output.print(" and %zu more", count - listed());
    output.append("\n");
    if (shared.stack.size == 0) {
      output.append(shared.has_begun ? "  no frames of the program's\n" : "  not yet begun\n");
    }
    print_frames(output, shared.stack);
    print_spawn_site(output, shared.spawn_site);
  }
};

struct alignas(16) census::chunk {
  chunk* older;
  std::size_t size;
  std::size_t used = sizeof(chunk);
};

census::~census() {
  while (memory_ != nullptr) {
    chunk* newest = std::exchange(memory_, memory_->older);
    unmap_memory(newest, newest->size);
  }
}

/// The elements are zeros. Empty if the kernel refuses.
template <typename Element>
std::span<Element> census::allocate(std::size_t count) {
  const std::size_t size = round_up(sizeof(Element[1]) * count, alignof(chunk));
  if (memory_ == nullptr || memory_->size - memory_->used < size) {
    const std::size_t wanted = std::max(chunk_size, sizeof(chunk) + size);
    void* mapped = map_memory(wanted);
    if (mapped == nullptr) return {};
    memory_ = new (mapped) chunk{memory_, wanted};
  }
  char* first =
      reinterpret_cast<char*>(memory_) + std::exchange(memory_->used, memory_->used + size);
  return {reinterpret_cast<Element*>(first), count};
}

void census::add(const goroutine& added, const position* where, bool is_foreign) {
  likeness seen;
  seen.status = status_of(added, is_foreign);
  // What a goroutine last blocked for says nothing once it has been woken.
  if (seen.status ==
      (is_blocking(added.paused_for) ? goroutine_status::waiting : goroutine_status::runnable)) {
    seen.reason = added.paused_for;
  }
  seen.has_begun = added.has_begun;
  seen.spawn_site = added.spawn_site;
  if (where != nullptr) add_frames(seen.stack, *where, cache_);

  group** link = &buckets_[seen.hash() % buckets_.size()];
  while (*link != nullptr && (*link)->shared != seen) link = &(*link)->next_in_bucket;
  if (*link == nullptr) {
    const std::span<group> room = allocate<group>(1);
    if (room.empty()) return;
    *link = new (room.data()) group{.shared = seen};
    ++groups_;
  }
  ++goroutines_;
  const nanoseconds waited = time_spent_waiting(added, now_);
  (*link)->shortest_wait = std::min((*link)->shortest_wait, waited);
  (*link)->longest_wait = std::max((*link)->longest_wait, waited);
  member* entry = (*link)->add({added.id, name_of(added)});
  if (entry == nullptr || *entry->name == '\0') return;
  // The goroutine may be gone by the time this is printed.
  const std::span<char> copy = allocate<char>(longest_name + 1);
  std::copy_n(entry->name, copy.size(), copy.begin());
  entry->name = copy.empty() ? "" : copy.data();
}

void census::take(const standstill& still, const position* own) {
  now_ = kernels_steady_now();
  std::size_t count = 0;
  for (const machine* each = still.machines(); each != nullptr; each = each->next_living) ++count;
  std::span<const machine*> held = allocate<const machine*>(count);
  cache_ = allocate<place_cache>(1).data();
  buckets_ = allocate<group*>(bucket_count);
  if (buckets_.empty() || held.size() != count) return;
  count = 0;
  const thread_state& thread = this_thread();
  for (const machine* each = still.machines(); each != nullptr; each = each->next_living) {
    if (still.holds(*each) && each != thread.own_machine) held[count++] = each;
  }
  held = held.first(count);
  const auto running_on = [](const machine* each) { return each->still.running; };
  std::ranges::sort(held, {}, running_on);

  for_each_block([&](const goroutine& each) {
    if (!is_alive(each)) return;
    if (&each == thread.running) {
      if (own != nullptr) add(each, own, is_foreign(thread.mode));
    } else if (const void* context = each.context) {
      const position parked{frame_of_context(context), each.travelling.stack};
      add(each, &parked, false);
    } else if (const auto found = std::ranges::lower_bound(held, &each, {}, running_on);
               found != held.end() && running_on(*found) == &each) {
      const position& where = (*found)->still.where;
      add(each, &where, where.behind_gate || is_foreign((*found)->thread->mode));
    } else {
      add(each, nullptr, false);
    }
  });
}

void census::print(text& output) {
  const std::span<const group*> sorted = allocate<const group*>(groups_);
  if (sorted.empty()) return;
  auto next = sorted.begin();
  for (const group* each : buckets_) {
    for (; each != nullptr; each = each->next_in_bucket) *next++ = each;
  }
  std::ranges::sort(sorted, [](const group* left, const group* right) {
    return std::tie(right->count, left->members[0].id) <
           std::tie(left->count, right->members[0].id);
  });
  for (const group* each : sorted) {
    each->print(output);
    output.flush();
  }
}

void print_identity(text& output, std::uint64_t id, const char* name) {
  output.print("%" PRIu64, id);
  if (*name == '\0') return;
  output.append(" (");
  for (; *name != '\0'; ++name) {
    // A name must not break the line, nor steer the terminal.
    const auto byte = static_cast<unsigned char>(*name);
    output.print(byte < ' ' || byte == 0x7f ? "\\x%02x" : "%c", byte);
  }
  output.append(")");
}

}  // namespace weft::detail
