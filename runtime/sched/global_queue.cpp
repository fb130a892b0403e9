#include "sched/global_queue.hpp"

#include <algorithm>
#include <utility>

#include "os/lock.hpp"
#include "os/settings.hpp"

namespace weft::detail::global_queue {
namespace {

struct alignas(block_alignment) {
  thread_lock lock;
  goroutine_list woken WEFT_GUARDED_BY(lock);
  goroutine_list hogs WEFT_GUARDED_BY(lock);
  goroutine_list new_hogs WEFT_GUARDED_BY(lock);
  int new_hogs_in_a_row WEFT_GUARDED_BY(lock) = 0;
  /// The ordinary lane, split so that the thread limit needs no search through a million.
  goroutine_list without_thread WEFT_GUARDED_BY(lock);
  goroutine_list with_thread WEFT_GUARDED_BY(lock);
  std::size_t taken_without_thread WEFT_GUARDED_BY(lock) = 0;

  bool sets_aside WEFT_GUARDED_BY(lock) = false;
  goroutine_list set_aside WEFT_GUARDED_BY(lock);

  alignas(block_alignment) std::atomic<std::size_t> size{0};
  std::atomic<std::size_t> woken_size{0};
  std::atomic<std::size_t> hog_size{0};
} constinit queue;

void publish_sizes() WEFT_REQUIRES(queue.lock) {
  queue.woken_size.store(queue.woken.size(), std::memory_order_relaxed);
  const std::size_t hogs = queue.hogs.size() + queue.new_hogs.size();
  queue.hog_size.store(hogs, std::memory_order_relaxed);
  queue.size.store(queue.woken.size() + hogs + queue.without_thread.size() +
                   queue.with_thread.size());
}

goroutine_list& list_for(const goroutine& added, lane which) WEFT_REQUIRES(queue.lock) {
  if (queue.sets_aside && !added.needed_for_exit) return queue.set_aside;
  if (which == lane::woken) return queue.woken;
  if (which == lane::hog) return queue.hogs;
  if (which == lane::new_hog) return queue.new_hogs;
  return added.kept_thread != nullptr ? queue.with_thread : queue.without_thread;
}

void sort_in(goroutine_list added, lane which) WEFT_REQUIRES(queue.lock) {
  while (goroutine* each = added.pop_front()) list_for(*each, which).push_back(*each);
  publish_sizes();
}

goroutine* take_from(goroutine_list& list) WEFT_REQUIRES(queue.lock) {
  goroutine* taken = list.pop_front();
  if (taken != nullptr && taken->kept_thread == nullptr) ++queue.taken_without_thread;
  return taken;
}

void move_share(goroutine_list& from, goroutine_list& to, std::size_t most)
    WEFT_REQUIRES(queue.lock) {
  const auto processors =
      static_cast<std::size_t>(settings.processors.load(std::memory_order_relaxed));
  for (std::size_t count = std::min({from.size(), from.size() / processors + 1, most}); count != 0;
       --count) {
    to.push_back(*take_from(from));
  }
}

}  // namespace

void push(goroutine& added, lane which) {
  goroutine_list one;
  one.push_back(added);
  push(one, which);
}

void push(goroutine_list added, lane which) {
  const scoped_lock guard(queue.lock);
  sort_in(added, which);
}

goroutine_list take(std::size_t most) {
  goroutine_list taken;
  if (!has_other_than_hogs()) return taken;
  const scoped_lock guard(queue.lock);
  move_share(queue.woken, taken, most);
  move_share(queue.with_thread, taken, most);
  move_share(queue.without_thread, taken, taken.size() < most ? most - taken.size() : 1);
  publish_sizes();
  return taken;
}

goroutine* take_hog() {
  if (!has_hog()) return nullptr;
  const scoped_lock guard(queue.lock);
  const bool new_one =
      !queue.new_hogs.empty() && (queue.hogs.empty() || queue.new_hogs_in_a_row < 8);
  queue.new_hogs_in_a_row = new_one && !queue.hogs.empty() ? queue.new_hogs_in_a_row + 1 : 0;
  goroutine* taken = take_from(new_one ? queue.new_hogs : queue.hogs);
  publish_sizes();
  return taken;
}

goroutine* take_one_with_thread() {
  const scoped_lock guard(queue.lock);
  // Without threads, the lanes' order of precedence is beside the point.
  sort_in(std::exchange(queue.woken, {}), lane::ordinary);
  sort_in(std::exchange(queue.new_hogs, {}), lane::ordinary);
  sort_in(std::exchange(queue.hogs, {}), lane::ordinary);
  goroutine* taken = queue.with_thread.pop_front();
  publish_sizes();
  return taken;
}

std::size_t size() { return queue.size.load(); }
bool has_woken() { return queue.woken_size.load(std::memory_order_relaxed) != 0; }
bool has_hog() { return queue.hog_size.load(std::memory_order_relaxed) != 0; }

bool has_other_than_hogs() {
  return queue.size.load(std::memory_order_relaxed) >
         queue.hog_size.load(std::memory_order_relaxed);
}

progress progress_without_threads() {
  const scoped_lock guard(queue.lock);
  return {queue.taken_without_thread, !queue.without_thread.empty()};
}

void set_aside_unneeded(bool on) {
  const scoped_lock guard(queue.lock);
  queue.sets_aside = on;
  goroutine_list all;
  for (goroutine_list* list : {&queue.set_aside, &queue.woken, &queue.hogs, &queue.new_hogs,
                               &queue.without_thread, &queue.with_thread}) {
    all.append(std::exchange(*list, {}));
  }
  sort_in(all, lane::ordinary);
}

}  // namespace weft::detail::global_queue
