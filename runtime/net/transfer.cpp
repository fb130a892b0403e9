// Reading and writing.

#include <algorithm>
#include <climits>
#include <csignal>
#include <span>

#include "net/poll_record.hpp"

namespace weft::detail {
namespace {

io_result result_of(long result) {
  return {static_cast<std::size_t>(std::max(result, 0L)), error_of(result)};
}

/// Only sockets have MSG_NOSIGNAL. For a pipe, the signal is blocked and then taken back.
[[gnu::noinline]] long write_without_signal(int number, std::span<const iovec> pieces) {
  const std::uint64_t broken_pipe = 1U << (SIGPIPE - 1U);
  std::uint64_t before = 0;
  system_call(SYS_rt_sigprocmask, SIG_BLOCK, &broken_pipe, &before, sizeof before);
  const long result = system_call(SYS_writev, number, pieces.data(), pieces.size());
  if (const timespec no_wait{}; result == -EPIPE) {
    system_call(SYS_rt_sigtimedwait, &broken_pipe, nullptr, &no_wait, sizeof broken_pipe);
  }
  system_call(SYS_rt_sigprocmask, SIG_SETMASK, &before, nullptr, sizeof before);
  return result;
}

long try_to_write(int number, descriptor_kind kind, std::span<const iovec> pieces) {
  if (kind == descriptor_kind::not_a_socket) return write_without_signal(number, pieces);
  if (pieces.size() == 1) {
    return system_call(SYS_sendto, number, pieces[0].iov_base, pieces[0].iov_len, MSG_NOSIGNAL);
  }
  msghdr message{};
  message.msg_iov = const_cast<iovec*>(pieces.data());
  message.msg_iovlen = pieces.size();
  return system_call(SYS_sendmsg, number, &message, MSG_NOSIGNAL);
}

/// What is left of a gathered write. The caller's pieces are not ours to change.
class unwritten {
 public:
  explicit unwritten(std::span<const iovec> pieces) : pieces_(pieces) {}

  [[nodiscard]] bool empty() const { return pieces_.empty(); }

  std::span<const iovec> next() {
    if (offset_ == 0) return pieces_.first(std::min<std::size_t>(pieces_.size(), IOV_MAX));
    rest_ = {static_cast<char*>(pieces_[0].iov_base) + offset_, pieces_[0].iov_len - offset_};
    return {&rest_, 1};
  }

  void advance(std::size_t written) {
    for (offset_ += written; !empty() && offset_ >= pieces_[0].iov_len;) {
      offset_ -= pieces_[0].iov_len;
      pieces_ = pieces_.subspan(1);
    }
  }

 private:
  std::span<const iovec> pieces_;
  std::size_t offset_ = 0;
  iovec rest_{};
};

}  // namespace

io_result read_some(descriptor source, void* data, std::size_t size) noexcept {
  if (size == 0) return {};
  const auto attempt = [&](int number, descriptor_kind kind) {
    // recvfrom skips the checks that the kernel makes for files.
    return system_call(kind == descriptor_kind::not_a_socket ? SYS_read : SYS_recvfrom, number,
                       data, size);
  };
  // A plain thread waits for another to poll, which costs far more than a read that fails.
  const bool polls_itself = this_thread().own_processor != nullptr;
  return result_of(perform(source, direction::reading, attempt, polls_itself ? size : 0));
}

io_result write_all(descriptor target, const iovec* pieces, std::size_t count) noexcept {
  io_result total{0, begin_writing(target)};
  if (total.error != 0) return total;
  for (unwritten left({pieces, count}); !left.empty() && total.error == 0;) {
    // A reader that keeps up would otherwise let one long write hold the P.
    if (total.count != 0) answer_monitor();
    const io_result step =
        result_of(perform(target, direction::writing, [&](int number, descriptor_kind kind) {
          return try_to_write(number, kind, left.next());
        }));
    left.advance(step.count);
    total = {total.count + step.count, step.error};
  }
  end_writing(target);
  return total;
}

io_result receive_datagram(descriptor source, void* data, std::size_t size,
                           socket_address& sender) noexcept {
  return result_of(perform(source, direction::reading, [&](int number, descriptor_kind) {
    sender.size = sizeof sender.storage;
    return system_call(SYS_recvfrom, number, data, size, 0, &sender.storage, &sender.size);
  }));
}

io_result send_datagram(descriptor target, const void* data, std::size_t size,
                        const socket_address& receiver) noexcept {
  return result_of(perform(target, direction::writing, [&](int number, descriptor_kind) {
    return system_call(SYS_sendto, number, data, size, MSG_NOSIGNAL, &receiver.storage,
                       receiver.size);
  }));
}

}  // namespace weft::detail
