#include "sched/processor.hpp"

#include <algorithm>
#include <array>
#include <new>
#include <utility>

#include "os/settings.hpp"

namespace weft::detail {
namespace {

constinit std::array<processor*, most_processors> processors{};
/// Stored with release once the new entries are there.
constinit std::atomic<std::size_t> processor_count{0};

}  // namespace

void processor::overflow(goroutine& added) {
  run_queue::batch older;
  goroutine_list moved;
  for (goroutine* each : std::span(older.data(), queue.take_half(older))) moved.push_back(*each);
  moved.push_back(added);
  global_queue::push(moved, global_queue::lane::ordinary);
}

bool processor::has_woken_work() const {
  // A goroutine's memory stays mapped, so a look at one that has just been taken does no harm.
  const auto has_begun = [](goroutine* each) {
    return each != nullptr && std::atomic_ref(each->has_begun).load(std::memory_order_relaxed);
  };
  return has_begun(run_next.load(std::memory_order_relaxed)) || queue.any_of(has_begun);
}

void processor::drain() {
  goroutine_list moved;
  if (goroutine* first = take_run_next()) moved.push_back(*first);
  while (goroutine* each = queue.pop()) moved.push_back(*each);
  if (!moved.empty()) global_queue::push(moved, global_queue::lane::ordinary);
}

std::span<processor* const> all_processors() {
  return {processors.data(), processor_count.load(std::memory_order_acquire)};
}

void create_processors(int count) {
  for (std::size_t index = processor_count; std::cmp_less(index, count); ++index) {
    processors[index] = new (allocate(sizeof(processor))) processor();
    processors[index]->retired = true;
    processor_count.store(index + 1, std::memory_order_release);
  }
}

bool any_runnable() {
  return global_queue::size() != 0 ||
         std::ranges::any_of(all_processors(), &processor::has_local_work);
}

nanoseconds earliest_timer() {
  nanoseconds earliest = forever;
  for (const processor* each : all_processors())
    earliest = std::min(earliest, each->timers.earliest());
  return earliest;
}

}  // namespace weft::detail
