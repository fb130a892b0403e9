// The runtime's side of the network. An error is a value of errno, and zero means none.
#pragma once

#include <sys/socket.h>
#include <sys/uio.h>

#include <cstddef>
#include <cstdint>

#include "weft/detail/waiting.hpp"

namespace weft::detail {

struct poll_record;

/// Names an open descriptor. It is safe to use after the close: every call then gives EBADF.
struct descriptor {
  poll_record* record = nullptr;
  std::uint64_t generation = 0;
};

struct socket_address {
  sockaddr_storage storage{};
  socklen_t size = 0;
};

enum class direction : std::uint8_t { reading, writing };
enum class socket_end : std::uint8_t { local, remote };

struct io_result {
  std::size_t count = 0;
  int error = 0;
};

/// `type` is SOCK_STREAM, which also listens, or SOCK_DGRAM.
WEFT_API int bind_socket(const socket_address& local, int type, descriptor& opened) noexcept;
WEFT_API int connect_socket(const socket_address& remote, int type, descriptor& opened) noexcept;
WEFT_API int accept_socket(descriptor listening, descriptor& opened) noexcept;
/// Leaves the descriptor open if it fails.
WEFT_API int adopt_descriptor(int number, descriptor& opened) noexcept;
/// False if it was closed already.
WEFT_API bool close_descriptor(descriptor target) noexcept;

WEFT_API io_result read_some(descriptor source, void* data, std::size_t size) noexcept;
WEFT_API io_result write_all(descriptor target, const iovec* pieces, std::size_t count) noexcept;
WEFT_API io_result receive_datagram(descriptor source, void* data, std::size_t size,
                                    socket_address& sender) noexcept;
WEFT_API io_result send_datagram(descriptor target, const void* data, std::size_t size,
                                 const socket_address& receiver) noexcept;

WEFT_API void set_deadline(descriptor target, direction way, std::int64_t deadline) noexcept;
WEFT_API int shut_down_writing(descriptor target) noexcept;
WEFT_API int address_of(descriptor target, socket_end end, socket_address& found) noexcept;
/// -1 once it is closed.
WEFT_API int number_of(descriptor target) noexcept;

WEFT_API int wait_until_ready(int number, direction way) noexcept;
/// Waits for the latch, or for the end of the caller's cancel_scope.
WEFT_API int wait_for_latch(latch& awaited) noexcept;

}  // namespace weft::detail
