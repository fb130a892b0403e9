#include "sched/global_queue.hpp"

#include <algorithm>
#include <utility>

#include "os/lock.hpp"
#include "process/settings.hpp"

namespace weft::detail::global_queue {
namespace {

struct alignas(block_alignment) {
  thread_lock lock;
  /// Kept apart so that, at the thread limit, those with a thread can be found without a search.
  goroutine_list without_thread WEFT_GUARDED_BY(lock);
  goroutine_list with_thread WEFT_GUARDED_BY(lock);
  std::size_t taken_without_thread WEFT_GUARDED_BY(lock) = 0;

  bool sets_aside WEFT_GUARDED_BY(lock) = false;
  goroutine_list set_aside WEFT_GUARDED_BY(lock);

  std::atomic<std::size_t> size{0};
} constinit queue;

void publish_size() WEFT_REQUIRES(queue.lock) {
  queue.size.store(queue.without_thread.size() + queue.with_thread.size());
}

void sort_in(goroutine_list added) WEFT_REQUIRES(queue.lock) {
  while (goroutine* each = added.pop_front()) {
    if (queue.sets_aside && !each->needed_for_exit) {
      queue.set_aside.push_back(*each);
    } else {
      (each->kept_thread != nullptr ? queue.with_thread : queue.without_thread).push_back(*each);
    }
  }
  publish_size();
}

std::size_t move_share(goroutine_list& from, goroutine_list& to, std::size_t most) {
  const auto processors =
      static_cast<std::size_t>(settings.processors.load(std::memory_order_relaxed));
  const std::size_t count = std::min({from.size(), from.size() / processors + 1, most});
  for (std::size_t moved = 0; moved < count; ++moved) to.push_back(*from.pop_front());
  return count;
}

}  // namespace

void push(goroutine& added) {
  goroutine_list one;
  one.push_back(added);
  push(one);
}

void push(goroutine_list added) {
  const scoped_lock guard(queue.lock);
  sort_in(added);
}

goroutine_list take(std::size_t most) {
  goroutine_list taken;
  if (queue.size.load(std::memory_order_relaxed) == 0) return taken;
  const scoped_lock guard(queue.lock);
  queue.taken_without_thread += move_share(queue.without_thread, taken, most);
  move_share(queue.with_thread, taken, most);
  publish_size();
  return taken;
}

goroutine* take_one_with_thread() {
  const scoped_lock guard(queue.lock);
  goroutine* taken = queue.with_thread.pop_front();
  publish_size();
  return taken;
}

std::size_t size() { return queue.size.load(); }

progress progress_without_threads() {
  const scoped_lock guard(queue.lock);
  return {queue.taken_without_thread, !queue.without_thread.empty()};
}

void set_aside_unneeded(bool on) {
  const scoped_lock guard(queue.lock);
  queue.sets_aside = on;
  goroutine_list all = std::exchange(queue.set_aside, {});
  all.append(std::exchange(queue.without_thread, {}));
  all.append(std::exchange(queue.with_thread, {}));
  sort_in(all);
}

}  // namespace weft::detail::global_queue
