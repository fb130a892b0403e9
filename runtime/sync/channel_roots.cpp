#include "sync/channel_roots.hpp"

#include <algorithm>

#include "os/clock.hpp"

namespace weft::detail {
namespace {

/// A plain thread lets go of the lock in a moment, but a goroutine that has blocked in a move
/// constructor will not while the world is stopped.
bool try_to_acquire(short_lock& lock) {
  const auto attempt = [&] { return try_acquire(lock); };
  if (attempt()) return true;
  const nanoseconds deadline = steady_now() + millisecond;
  bool acquired = false;
  spin_until([&] { return (acquired = attempt()) || steady_now() > deadline; });
  return acquired;
}

void report_sends(const root_source& source, root_sink& sink) {
  for (const select_operation& each :
       std::span(static_cast<const select_operation*>(source.begin), source.size)) {
    if (each.action != select_operation::kind::send) continue;
    if (const conversion* pending = conversion::from_element(each.place.data)) {
      sink.add_range(pending->source, pending->source_size);
    } else {
      sink.add_range(each.place.data, channel_of(each.target).type.size);
    }
  }
}

}  // namespace

void report_buffer(const root_source& source, root_sink& sink) {
  channel& self = *static_cast<channel*>(const_cast<void*>(source.begin));
  std::size_t head = 0;
  std::size_t used = self.buffer_size;
  if (try_to_acquire(self.lock)) {
    head = self.head;
    used = self.used;
    release(self.lock);
  }
  const std::size_t before_end = std::min(used, self.buffer_size - head);
  sink.add_range(self.buffer + head, before_end);
  sink.add_range(self.buffer, used - before_end);
}

root_source roots_of_sends(std::span<const select_operation> operations) {
  return {operations.data(), operations.size(), report_sends};
}

}  // namespace weft::detail
