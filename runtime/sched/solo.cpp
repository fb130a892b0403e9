#include "sched/solo.hpp"

#include <algorithm>
#include <utility>

#include "os/settings.hpp"
#include "sched/hooks/lifetime.hpp"
#include "sched/processor.hpp"
#include "sched/requests.hpp"

namespace weft::detail {
namespace {

constexpr nanoseconds longest_pause = 256 * millisecond;

}  // namespace

[[clang::no_thread_safety_analysis]] solo::visit::visit(solo& host) : host_(host) {
  host.lock_.lock();
  host.visited_ = true;
  if (host.granted_token_.load(std::memory_order_relaxed) == none) return;
  host.own_token_ = none;
  pass_barrier();
  spin_until([&] { return !host.busy_.load(std::memory_order_acquire); });
  host.granted_token_.store(none, std::memory_order_release);
}

[[clang::no_thread_safety_analysis]] solo::visit::~visit() { host_.lock_.unlock(); }

void solo::outlive(token found) {
  static_assert(most_processors <= 1U << index_bits);
  solo& host = all_processors()[(found >> 1U) % (1U << index_bits)]->alone;
  // The child of a fork has no other thread, and may have copied one that was busy.
  if (host.granted_token_.load(std::memory_order_acquire) != found || is_forked_child()) return;
  const visit ended(host);
}

bool solo::offer(int processor_index, nanoseconds now) {
  if (granted_token_.load(std::memory_order_relaxed) != none) {
    // One that has lasted shows that the last wait was needless.
    if (now - granted_at_ > longest_pause / 16) pause_ = 0;
    return false;
  }
  if (now < next_offer_) return false;
  const scoped_lock guard(lock_);
  if (std::exchange(visited_, false) && !settings.stress) {
    pause_ = std::clamp(2 * pause_, millisecond, longest_pause);
    next_offer_ = now + pause_;
    // The next offer stands, whatever happens meanwhile.
    if (std::exchange(granted_at_, 0) != 0) return false;
  }
  const token granted = (++grants_ << index_bits | static_cast<unsigned>(processor_index)) << 1U;
  granted_at_ = now;
  granted_token_ = granted;
  own_token_ = granted;
  return true;
}

}  // namespace weft::detail
