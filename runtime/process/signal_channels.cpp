// A signal handler cannot touch a channel, so it counts the signal and calls the monitor.

#include "sched/hooks/signal_channels.hpp"

#include <array>
#include <new>
#include <utility>

#include "sched/hooks/lifetime.hpp"
#include "sched/hooks/signals.hpp"
#include "sched/monitor.hpp"
#include "sync/channel.hpp"
#include "weft/signals.hpp"

namespace weft::detail {
namespace {

struct subscription {
  subscription* next;
  int number;
  /// Counted among the channel's handles.
  channel* destination;
};

constinit std::array<std::atomic<int>, _NSIG> arrived{};
constinit std::atomic<bool> any_arrived{false};

constinit short_lock lock;
constinit subscription* subscriptions = nullptr;

void on_signal(int number) {
  // A child of fork has nobody to tell, so the signal has its usual effect there.
  if (is_forked_child()) {
    set_handler(number, SIG_DFL, 0);
    std::raise(number);
    return;
  }
  ++arrived[number];
  any_arrived = true;
  monitor::look_now();
}

/// The caller holds the lock.
void forget_abandoned_channels() {
  for (subscription** link = &subscriptions; *link != nullptr;) {
    subscription& candidate = **link;
    std::size_t subscribed = 0;
    for (const subscription* each = subscriptions; each != nullptr; each = each->next) {
      subscribed += each->destination == candidate.destination ? 1 : 0;
    }
    if (candidate.destination->handles > subscribed) {
      link = &candidate.next;
      continue;
    }
    *link = candidate.next;
    drop_handle(*candidate.destination);
    deallocate(&candidate, sizeof candidate);
  }
}

}  // namespace

bool forward_signal(int number, channel_core* destination) noexcept {
  if (number <= 0 || number >= _NSIG) return false;
  if (this_thread().own_processor == nullptr) start_runtime();
  acquire(lock);
  forget_abandoned_channels();
  ++destination->handles;
  subscriptions = new (allocate(sizeof(subscription)))
      subscription{subscriptions, number, &channel_of(destination)};
  release(lock);
  return set_handler(number, on_signal, SA_RESTART) != SIG_ERR;
}

bool is_signal_awaited() {
  bool awaited = has_asynchronous_handler(on_signal);
  acquire(lock);
  for (const subscription* each = subscriptions; each != nullptr; each = each->next) {
    acquire(each->destination->lock);
    awaited = awaited || each->destination->receivers.first != nullptr;
    release(each->destination->lock);
  }
  release(lock);
  return awaited;
}

void deliver_signals() {
  if (!any_arrived.load(std::memory_order_relaxed) || !any_arrived.exchange(false)) return;
  acquire(lock);
  for (int number = 1; number < _NSIG; ++number) {
    for (int count = arrived[number].exchange(0); count > 0; --count) {
      for (const subscription* each = subscriptions; each != nullptr; each = each->next) {
        if (each->number == number) offer_to(*each->destination, &number);
      }
    }
  }
  release(lock);
}

}  // namespace weft::detail
