// Opening descriptors, and the calls on them that move no data.

#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>

#include <limits>

#include "net/poll_record.hpp"
#include "sched/poller.hpp"

namespace weft::detail {
namespace {

constexpr int socket_flags = SOCK_NONBLOCK | SOCK_CLOEXEC;

void set_option(long number, int level, int name, int value) {
  system_call(SYS_setsockopt, number, level, name, &value, sizeof value);
}

descriptor open_socket_record(long number, bool is_tcp) {
  // Accepted sockets inherit this.
  if (is_tcp) set_option(number, IPPROTO_TCP, TCP_NODELAY, 1);
  return open_record(static_cast<int>(number),
                     is_tcp ? descriptor_kind::tcp : descriptor_kind::other_socket);
}

/// Makes a socket, and keeps it if `prepare(made)` succeeds.
template <typename Prepare>
int open_socket(int family, int type, descriptor& opened, const Prepare& prepare) {
  if (const int error = poller::start()) return error;
  const long number = system_call(SYS_socket, family, type | socket_flags, 0);
  if (number < 0) return error_of(number);
  const descriptor made = open_socket_record(number, type == SOCK_STREAM && family != AF_UNIX);
  if (const int error = error_of(prepare(made))) {
    close_record(made);
    return error;
  }
  opened = made;
  return 0;
}

/// For a system call that never has to wait.
template <typename Attempt>
long call_at_once(descriptor target, const Attempt& attempt) {
  if (!lock_if_open(target)) return -EBADF;
  const long result = call_unlocked(*target.record, attempt);
  release(target.record->lock);
  return result;
}

/// Calling connect again tells how the first call went.
long try_to_connect(int number, const socket_address& remote) {
  long result = system_call(SYS_connect, number, &remote.storage, remote.size);
  // A Unix listener's queue is full, and no event will say when it has room.
  if (result == -EAGAIN) return -ECONNREFUSED;
  // On loopback it has finished already.
  if (result == -EINPROGRESS) {
    result = system_call(SYS_connect, number, &remote.storage, remote.size);
  }
  if (result == -EALREADY) return -EAGAIN;
  return result == -EISCONN ? 0 : result;
}

long check_readiness(int number, direction way) {
  pollfd asked{number, static_cast<short>(way == direction::reading ? POLLIN : POLLOUT), 0};
  timespec no_wait{};
  const long count = system_call(SYS_ppoll, &asked, 1, &no_wait);
  if (number < 0 || (asked.revents & POLLNVAL) != 0) return -EBADF;
  return count == 0 || count == -EINTR ? -EAGAIN : count;
}

int error_of_scope() {
  const cancellation* scope = own_cancellation();
  return scope != nullptr ? error_for(status_of(*scope)) : 0;
}

}  // namespace

int bind_socket(const socket_address& local, int type, descriptor& opened) noexcept {
  const int family = local.storage.ss_family;
  return open_socket(family, type, opened, [&](descriptor made) {
    return call_at_once(made, [&](int number, descriptor_kind kind) {
      if (kind == descriptor_kind::tcp) set_option(number, SOL_SOCKET, SO_REUSEADDR, 1);
      if (family == AF_INET6) set_option(number, IPPROTO_IPV6, IPV6_V6ONLY, 0);
      const long bound = system_call(SYS_bind, number, &local.storage, local.size);
      if (bound < 0 || type != SOCK_STREAM) return bound;
      // The kernel cuts this down to net.core.somaxconn.
      return system_call(SYS_listen, number, std::numeric_limits<int>::max());
    });
  });
}

int connect_socket(const socket_address& remote, int type, descriptor& opened) noexcept {
  return open_socket(remote.storage.ss_family, type, opened, [&](descriptor made) {
    return perform(made, direction::writing,
                   [&](int number, descriptor_kind) { return try_to_connect(number, remote); });
  });
}

int accept_socket(descriptor listening, descriptor& opened) noexcept {
  descriptor_kind inherited{};
  const long accepted =
      perform(listening, direction::reading, [&](int number, descriptor_kind kind) {
        inherited = kind;
        const long result = system_call(SYS_accept4, number, nullptr, nullptr, socket_flags);
        // That client has given up, but another may be waiting.
        return result == -ECONNABORTED ? -EINTR : result;
      });
  if (accepted >= 0) opened = open_record(static_cast<int>(accepted), inherited);
  return error_of(accepted);
}

int adopt_descriptor(int number, descriptor& opened) noexcept {
  const long flags = system_call(SYS_fcntl, number, F_GETFL);
  if (flags < 0) return error_of(flags);
  if (const int error = poller::start()) return error;
  if (const int error = error_of(system_call(SYS_fcntl, number, F_SETFL, flags | O_NONBLOCK))) {
    return error;
  }
  int protocol = 0;
  socklen_t size = sizeof protocol;
  const bool is_socket =
      system_call(SYS_getsockopt, number, SOL_SOCKET, SO_PROTOCOL, &protocol, &size) == 0;
  opened = is_socket ? open_socket_record(number, protocol == IPPROTO_TCP)
                     : open_record(number, descriptor_kind::not_a_socket);
  return 0;
}

int shut_down_writing(descriptor target) noexcept {
  sanitizers::release(&sanitizers::network);
  return error_of(call_at_once(target, [](int number, descriptor_kind) {
    return system_call(SYS_shutdown, number, SHUT_WR);
  }));
}

int address_of(descriptor target, socket_end end, socket_address& found) noexcept {
  found.size = sizeof found.storage;
  return error_of(call_at_once(target, [&](int number, descriptor_kind) {
    return system_call(end == socket_end::local ? SYS_getsockname : SYS_getpeername, number,
                       &found.storage, &found.size);
  }));
}

int wait_until_ready(int number, direction way) noexcept {
  if (const int error = error_of_scope()) return error;
  if (const long ready = check_readiness(number, way); ready != -EAGAIN) return error_of(ready);
  if (const int error = poller::start()) return error;
  // The program may close and reuse its number without a word, or be waiting on it elsewhere too.
  const long duplicate = system_call(SYS_fcntl, number, F_DUPFD_CLOEXEC, 0);
  if (duplicate < 0) return error_of(duplicate);
  const descriptor own = open_record(static_cast<int>(duplicate), descriptor_kind::not_a_socket);
  const long ready =
      perform(own, way, [way](int copy, descriptor_kind) { return check_readiness(copy, way); });
  close_record(own);
  return error_of(ready);
}

int wait_for_latch(latch& awaited) noexcept {
  if (const int error = error_of_scope()) return error;
  acquire(awaited.queue.lock);
  if (awaited.status.load(std::memory_order_relaxed) != wait_status::done) {
    release(awaited.queue.lock);
  } else {
    note_wait(pause_reason::network);
    waiter self;
    const wait_limits limits = limits_in(own_cancellation());
    if (const int error =
            error_for(wait_in(awaited.queue.waiters, self, awaited.queue.lock, limits)))
      return error;
  }
  sanitizers::acquire(&awaited.status);
  return 0;
}

}  // namespace weft::detail
