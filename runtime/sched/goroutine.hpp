// The goroutine: Go's G.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>

#include "os/hooks/fatal.hpp"
#include "stack/blocks.hpp"
#include "stack/pause_reason.hpp"
#include "stack/thread_state.hpp"
#include "weft/detail/closure.hpp"

namespace weft::detail {

struct local_storage;

enum class goroutine_state : std::uint8_t { created, runnable, running, waiting, finished };

/// A goroutine has no stack until it first runs, so most short ones reuse the stack of the last.
struct alignas(block_alignment) goroutine {
  /// In the global queue, or in a list of goroutines on their way there.
  goroutine* next = nullptr;
  /// Where to resume it. Null while it is on a thread: it may be queued, and even picked, a moment
  /// before the switch away from it has finished. Stored with release by the next context.
  std::atomic<void*> context{nullptr};
  /// The thread that it keeps while it is not running, if any. Set before it is queued.
  machine* kept_thread = nullptr;

  /// What it took from its last thread.
  travelling_state travelling;

  std::atomic<goroutine_state> state{goroutine_state::created};
  /// It has been given a stack.
  bool has_begun = false;
  /// It has let a goroutine that it started go first, and that one did not soon stop.
  bool keeps_ahead_of_children : 1 = false;
  /// It may run while the process exits, because the exiting thread may be waiting for it.
  bool needed_for_exit : 1 = false;
  pause_reason paused_for = pause_reason::none;
  /// When it began to wait, or was woken; see sched/hooks/observers.hpp.
  std::uint32_t since = 0;

  // A switch touches nothing from here on.

  alignas(block_alignment) floating_point_control inherited_control;
  std::uint64_t id = 0;
  /// Null once the closure is gone.
  const closure_type* type = nullptr;
  wait_group* group = nullptr;
  local_storage* locals = nullptr;
  /// Memory for a closure that does not fit below.
  void* closure_block = nullptr;
  /// The return address of the call that created it.
  const void* spawn_site = nullptr;
  /// ThreadSanitizer's, if there is one.
  void* fiber;

  alignas(block_alignment) std::byte small_closure[block_alignment];

  /// Whether it has a stack but no context: it is running, or asleep with its thread.
  [[nodiscard]] bool is_on_thread() const {
    return has_begun && context.load(std::memory_order_acquire) == nullptr &&
           state.load(std::memory_order_relaxed) != goroutine_state::finished;
  }

  /// Asks the CPU for the frames that resuming it will touch first.
  void prefetch_stack() const {
    const auto* saved = static_cast<const std::byte*>(context.load(std::memory_order_relaxed));
    if (saved == nullptr) return;
    for (std::size_t line = 0; line < 5; ++line)
      __builtin_prefetch(saved + line * block_alignment, 1);
    __builtin_prefetch(travelling.stack);
  }

  /// Every change of state goes through here. Whoever makes it has sole charge of the goroutine.
  void change_state(goroutine_state from, goroutine_state to) {
    check(state.load(std::memory_order_relaxed) == from, "a goroutine is in the wrong state");
    state.store(to, std::memory_order_relaxed);
  }
};

static_assert(sizeof(goroutine) == block_sizes[goroutine_class]);
static_assert(sizeof(goroutine) == 3 * block_alignment, "a parked goroutine's memory is a promise");

/// Goroutines linked through `next`, oldest first.
class goroutine_list {
 public:
  [[nodiscard]] bool empty() const { return first_ == nullptr; }
  [[nodiscard]] std::size_t size() const { return size_; }

  void push_back(goroutine& added) {
    added.next = nullptr;
    (first_ == nullptr ? first_ : last_->next) = &added;
    last_ = &added;
    ++size_;
  }

  void append(const goroutine_list& other) {
    if (other.empty()) return;
    (first_ == nullptr ? first_ : last_->next) = other.first_;
    last_ = other.last_;
    size_ += other.size_;
  }

  goroutine* pop_front() {
    goroutine* taken = first_;
    if (taken == nullptr) return nullptr;
    first_ = taken->next;
    --size_;
    return taken;
  }

 private:
  goroutine* first_ = nullptr;
  goroutine* last_ = nullptr;
  std::size_t size_ = 0;
};

/// The memory of its closure, from when that begins to be built until it has been destroyed.
std::span<const std::byte> closure_bytes(const goroutine& owner);

/// Calls the goroutine's function, and does all that ends a goroutine except leaving its stack.
void run_to_end(goroutine& self);

/// How many goroutines have been started and have not ended.
std::int64_t count_goroutines();

}  // namespace weft::detail
