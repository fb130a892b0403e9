#include "sched/poller.hpp"

#include <poll.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>

#include <algorithm>
#include <array>
#include <span>

#include "os/clock.hpp"
#include "os/lock.hpp"
#include "sched/global_queue.hpp"
#include "sched/hooks/lifetime.hpp"
#include "sched/hooks/network.hpp"
#include "sched/monitor.hpp"

namespace weft::detail::poller {

constinit shared_state shared;

namespace {

/// Half of a P's queue.
constexpr std::size_t batch_size = 128;

constinit thread_lock start_lock;
constinit std::atomic<bool> started{false};
constinit int epoll = -1;

struct alignas(block_alignment) {
  std::atomic<nanoseconds> time{0};
} constinit last_poll;

int open_once(int& number, long call, int first, int flags) {
  if (number >= 0) return 0;
  const auto result = static_cast<int>(system_call(call, first, flags));
  if (result < 0) return -result;
  number = result;
  return 0;
}

void* collect(void* woken, unsigned /*unused*/) {
  std::array<epoll_event, batch_size> events;
  const long count = system_call(SYS_epoll_pwait, epoll, events.data(), events.size(), 0, nullptr);
  if (count < 0 && count != -EINTR) {
    fatal("the program has closed descriptor %d, which was the network poller's", epoll);
  }
  for (const epoll_event& event : std::span(events.data(), std::max(count, 0L))) {
    deliver_event(event.data.u64, event.events, *static_cast<goroutine_list*>(woken));
  }
  return nullptr;
}

/// The kernel lets ppoll run late by up to a two-hundredth of its time-out. So a long sleep ends
/// that much early, and the caller sleeps again for the rest.
timespec timeout_for(nanoseconds deadline) {
  const nanoseconds left = std::max<nanoseconds>(deadline - steady_now(), 0);
  return to_timespec(left > 10 * millisecond ? left - left / 200 : left);
}

}  // namespace

int lookout::open() { return open_once(bell_, SYS_eventfd2, 0, EFD_CLOEXEC | EFD_NONBLOCK); }

void lookout::ring() const {
  const eventfd_t once = 1;
  system_call(SYS_write, bell_, &once, sizeof once);
}

bool lookout::sleep(nanoseconds deadline) {
  // The bell is not in the epoll set, where any P that polled could take its event.
  std::array<pollfd, 2> watched{{{epoll, POLLIN, 0}, {bell_, POLLIN, 0}}};
  timespec timeout = timeout_for(deadline);
  system_call(SYS_ppoll, watched.data(), watched.size(), deadline == forever ? nullptr : &timeout);
  // Before leaving, so as not to silence a ring for the next occupant.
  if (eventfd_t rings = 0; watched[1].revents != 0) {
    system_call(SYS_read, bell_, &rings, sizeof rings);
  }
  leave();
  const goroutine_list woken = watched[0].revents != 0 ? take_ready() : goroutine_list();
  if (!woken.empty()) global_queue::push(woken, global_queue::lane::woken);
  return !woken.empty();
}

goroutine_list take_ready() {
  last_poll.time.store(steady_now(), std::memory_order_relaxed);
  goroutine_list woken;
  // The caller may be a goroutine on its way to park, whose stack should stay small.
  weft_call_on_system_stack(&woken, 0, collect);
  return woken;
}

goroutine_list take_overdue(nanoseconds interval) {
  const bool overdue =
      is_unattended() && steady_now() - last_poll.time.load(std::memory_order_relaxed) >= interval;
  return overdue ? take_ready() : goroutine_list();
}

int start() {
  if (this_thread().own_processor == nullptr) start_runtime();
  if (started.load(std::memory_order_acquire)) return 0;
  const scoped_lock guard(start_lock);
  int error = open_once(epoll, SYS_epoll_create1, EPOLL_CLOEXEC, 0);
  if (error == 0) error = shared.for_idle_thread.open();
  if (error == 0) error = shared.for_monitor.open();
  started.store(error == 0, std::memory_order_release);
  return error;
}

int subscribe(int number, std::uint32_t events, std::uint64_t key, bool is_new) {
  epoll_event wanted{events | EPOLLET, {.u64 = key}};
  const long result =
      system_call(SYS_epoll_ctl, epoll, is_new ? EPOLL_CTL_ADD : EPOLL_CTL_MOD, number, &wanted);
  if (result < 0) return static_cast<int>(-result);
  // A goroutine's thread will poll when it runs out of work, but a plain thread will not.
  if (is_new && shared.registered++ == 0 && this_thread().own_processor == nullptr) {
    monitor::look_now();
  }
  return 0;
}

void unsubscribe(int number) {
  // Closing is not enough while a duplicate is open, as it is in a child until its exec.
  system_call(SYS_epoll_ctl, epoll, EPOLL_CTL_DEL, number, nullptr);
  --shared.registered;
}

}  // namespace weft::detail::poller
