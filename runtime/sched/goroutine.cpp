// A goroutine's beginning and end.

#include "sched/goroutine.hpp"

#include <new>
#include <utility>

#include "os/hooks/sanitizers.hpp"
#include "sched/hooks/lifetime.hpp"
#include "sched/hooks/wait_group.hpp"
#include "sched/locals.hpp"
#include "sched/processor.hpp"
#include "sched/scheduler.hpp"
#include "stack/address_space.hpp"
#include "weft/goroutine.hpp"

namespace weft::detail {
namespace {

/// Each P takes this many identifiers at a time.
constexpr std::uint64_t identifier_batch = 1024;

constinit std::atomic<std::uint64_t> next_identifier{1};
constinit std::atomic<std::int64_t> started_by_plain_threads{0};

std::uint64_t new_identifier(processor* owner) {
  if (owner == nullptr) return next_identifier.fetch_add(1, std::memory_order_relaxed);
  if (owner->next_identifier == owner->last_identifier) {
    owner->next_identifier = next_identifier.fetch_add(identifier_batch, std::memory_order_relaxed);
    owner->last_identifier = owner->next_identifier + identifier_batch;
  }
  return owner->next_identifier++;
}

std::size_t closure_block_size(const closure_type& type) {
  return type.size + (type.alignment > block_alignment ? type.alignment : 0);
}

[[gnu::noinline]] void* allocate_closure(std::size_t size) {
  void* memory = try_allocate_for_program(size);
  if (memory == nullptr) fatal("out of memory for a goroutine's closure of %zu bytes", size);
  return memory;
}

void* closure_of(goroutine& owner, const closure_type& type) {
  if (owner.closure_block == nullptr) return owner.small_closure;
  return reinterpret_cast<void*>(
      round_up(reinterpret_cast<std::uintptr_t>(owner.closure_block), type.alignment));
}

}  // namespace

unstarted_goroutine create_goroutine(const closure_type& type) noexcept {
  // No parentheses: the closure's bytes need no clearing.
  auto* created = new (allocate_block(goroutine_class)) goroutine;
  created->spawn_site = callers_address();
  if (type.size > sizeof created->small_closure || sanitizers::any()) {
    created->closure_block = allocate_closure(closure_block_size(type));
  }
  // Last, since a plain thread gets here while a stopped world is being looked at.
  std::atomic_ref(created->type).store(&type, std::memory_order_release);
  return {created, closure_of(*created, type)};
}

void discard_goroutine(goroutine* handle) noexcept {
  const closure_type& type = *std::exchange(handle->type, nullptr);
  if (handle->closure_block != nullptr)
    deallocate_for_program(handle->closure_block, closure_block_size(type));
  free_block(handle, goroutine_class);
}

void start_goroutine(goroutine* handle, wait_group* group) noexcept {
  if (group != nullptr) add_to_group(*group, 1);
  processor* owner = this_thread().own_processor;
  if (owner != nullptr) {
    owner->goroutines_started.add(1);
  } else {
    start_runtime();
    ++started_by_plain_threads;
  }
  handle->id = new_identifier(owner);
  handle->group = group;
  handle->inherited_control = floating_point_control::current();
  if (sanitizers::checks_threads()) sanitizers::start_goroutine(*handle);
  if (owner != nullptr && owner->queue.size() >= run_queue::capacity / 2) [[unlikely]] {
    start_beside_backlog(*handle);
  } else {
    make_runnable(*handle, goroutine_state::created);
  }
}

std::span<const std::byte> closure_bytes(const goroutine& owner) {
  auto& subject = const_cast<goroutine&>(owner);
  const closure_type* type = std::atomic_ref(subject.type).load(std::memory_order_acquire);
  if (type == nullptr) return {};
  return {static_cast<const std::byte*>(closure_of(subject, *type)), type->size};
}

void run_to_end(goroutine& self) {
  self.inherited_control.install();
  *this_thread().own_machine->error_number = 0;
  // The closure's type may be in a library that is unloaded as soon as the closure has run.
  const std::size_t block_size = self.closure_block != nullptr ? closure_block_size(*self.type) : 0;
  self.type->run(closure_of(self, *self.type));
  self.type = nullptr;
  if (self.locals != nullptr) destroy_locals(self);
  answer_monitor();

  thread_state& thread = this_thread();
  if (thread.own_processor == nullptr) end_forked_child();
  if (self.closure_block != nullptr) deallocate_for_program(self.closure_block, block_size);
  thread.own_processor->goroutines_finished.add(1);
  self.change_state(goroutine_state::running, goroutine_state::finished);
  if (self.group != nullptr) add_to_group(*self.group, -1);
}

std::int64_t count_goroutines() {
  // A goroutine starts before it finishes, so reading in this order never gives too few.
  std::int64_t count = 0;
  for (const processor* each : all_processors()) count -= each->goroutines_finished.get();
  std::atomic_thread_fence(std::memory_order_acquire);
  for (const processor* each : all_processors()) count += each->goroutines_started.get();
  return count + started_by_plain_threads;
}

}  // namespace weft::detail

namespace weft {

std::uint64_t goroutine_id() noexcept {
  const detail::goroutine* self = detail::this_thread().running;
  return self != nullptr ? self->id : 0;
}

std::size_t num_goroutines() noexcept { return detail::count_goroutines(); }

}  // namespace weft
