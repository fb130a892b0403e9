#include "sched/roots.hpp"

#include <new>
#include <utility>

#include "os/intrusive_list.hpp"
#include "os/lock.hpp"
#include "sched/hooks/lifetime.hpp"
#include "stack/address_space.hpp"
#include "stack/blocks.hpp"

namespace weft::detail {
namespace {

struct alignas(block_alignment) shard {
  thread_lock lock;
  intrusive_list<root_source> sources WEFT_GUARDED_BY(lock);
};
/// The last is for scoped sources.
constinit std::array<shard, 62> shards;

/// By page: what one P allocates in a row is then linked together, and shares no lock with others'.
shard& shard_of(const root_source& source) {
  return shards[reinterpret_cast<std::uintptr_t>(&source) / page_size % (shards.size() - 1)];
}

void add_to(shard& home, root_source& source) {
  // A lock may have been copied while it was held, and a child cannot stop the world.
  if (is_forked_child()) return;
  const scoped_lock guard(home.lock);
  home.sources.push_front(source);
}

void remove_from(shard& home, root_source& source) {
  if (is_forked_child()) return;
  const scoped_lock guard(home.lock);
  home.sources.remove(source);
}

}  // namespace

void root_sink::add_between(std::uintptr_t begin, std::uintptr_t end) {
  constexpr std::size_t size = sizeof(std::uintptr_t);
  for (std::uintptr_t word = round_up(begin, size); word + size <= end; word += size) {
    add(*reinterpret_cast<const std::uintptr_t*>(word));
  }
}

void root_sink::flush() {
  if (count_ == 0) return;
  receiver_.call(receiver_.target, {words_.data(), std::exchange(count_, 0)});
  answer_monitor();
}

void add_root_source(root_source& source) { add_to(shard_of(source), source); }
void remove_root_source(root_source& source) { remove_from(shard_of(source), source); }

scoped_root_source::scoped_root_source(const root_source& source) : source_(source) {
  add_to(shards.back(), source_);
}

scoped_root_source::~scoped_root_source() { remove_from(shards.back(), source_); }

void forget_scoped_root_sources() { new (&shards.back()) shard(); }

void report_root_sources(root_sink& sink) {
  for (shard& each : shards) {
    const scoped_lock guard(each.lock);
    for (const root_source* source = each.sources.front(); source != nullptr;
         source = source->next) {
      if (source->report != nullptr) {
        source->report(*source, sink);
      } else {
        sink.add_range(source->begin, source->size);
      }
    }
  }
}

root_range::root_range(const void* begin, std::size_t size) noexcept : source_{begin, size} {
  if (size >= sizeof(void*)) add_root_source(source_);
}

root_range::~root_range() {
  if (source_.size >= sizeof(void*)) remove_root_source(source_);
}

}  // namespace weft::detail
