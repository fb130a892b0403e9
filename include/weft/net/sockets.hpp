// Open sockets. They are move-only, and close when they are destroyed. Any goroutine or thread may
// call any member at any time, other than to move or destroy one.
//
// A call throws std::system_error, unless it is given a std::error_code. That is errc::timed_out
// after a deadline, errc::bad_file_descriptor after `close`, or what ended the cancel_scope.
#pragma once

#include <unistd.h>

#include <chrono>
#include <cstddef>
#include <initializer_list>
#include <span>
#include <string>
#include <string_view>
#include <system_error>
#include <utility>
#include <vector>

#include "weft/detail/descriptor.hpp"
#include "weft/net/endpoint.hpp"
#include "weft/net/error.hpp"

namespace weft::net {

/// Clears a deadline.
inline constexpr auto no_deadline = std::chrono::steady_clock::time_point::max();

/// What every kind of socket has.
///
///   socket.set_deadline(std::chrono::steady_clock::now() + 5s);
class basic_socket {
 public:
  /// Wakes every blocked call with an error. Closing twice does nothing.
  void close() const noexcept { detail::close_descriptor(descriptor_); }
  bool is_open() const noexcept { return native_handle() >= 0; }
  /// The descriptor, which is non-blocking and stays this object's; -1 once it is closed.
  int native_handle() const noexcept { return detail::number_of(descriptor_); }

  /// From then on calls fail, blocked ones too, until a later deadline is set.
  template <typename Clock, typename Duration>
  void set_deadline(std::chrono::time_point<Clock, Duration> time) const {
    set_read_deadline(time);
    set_write_deadline(time);
  }
  template <typename Clock, typename Duration>
  void set_read_deadline(std::chrono::time_point<Clock, Duration> time) const {
    detail::set_deadline(descriptor_, detail::direction::reading, detail::to_deadline(time));
  }
  template <typename Clock, typename Duration>
  void set_write_deadline(std::chrono::time_point<Clock, Duration> time) const {
    detail::set_deadline(descriptor_, detail::direction::writing, detail::to_deadline(time));
  }

  endpoint local_endpoint() const { return endpoint_at(detail::socket_end::local); }
  std::string local_address() const { return local_endpoint().to_string(); }
  /// The local port, which the system chooses if the address said 0.
  std::uint16_t port() const { return local_endpoint().port(); }

 protected:
  basic_socket() = default;
  explicit basic_socket(detail::descriptor opened) noexcept : descriptor_(opened) {}
  basic_socket(basic_socket&& other) noexcept : descriptor_(std::exchange(other.descriptor_, {})) {}
  basic_socket& operator=(basic_socket&& other) noexcept {
    const basic_socket replaced(std::exchange(descriptor_, std::exchange(other.descriptor_, {})));
    return *this;
  }
  ~basic_socket() {
    if (descriptor_.record != nullptr) close();
  }

  endpoint endpoint_at(detail::socket_end end) const {
    endpoint found;
    detail::raise_if_failed(detail::address_of(descriptor_, end, found.native()), "address");
    return found;
  }

  static std::size_t count_of(detail::io_result result, std::error_code& error) noexcept {
    detail::store_error(error, result.error);
    return result.count;
  }
  static std::size_t count_of(detail::io_result result, const char* call) {
    detail::raise_if_failed(result.error, call);
    return result.count;
  }

  detail::descriptor descriptor_;
};

/// One end of a connection.
///
///   weft::net::conn peer = weft::net::dial("localhost:7");
///   peer.write("hello");
///   std::size_t size = peer.read(buffer, sizeof buffer);
class conn : public basic_socket {
 public:
  conn() = default;
  explicit conn(detail::descriptor opened) noexcept : basic_socket(opened) {}

  /// Takes over a socket, pipe or terminal, and makes it non-blocking. If that fails, the
  /// descriptor is still the caller's.
  static conn adopt(int descriptor) {
    conn adopted;
    detail::raise_if_failed(detail::adopt_descriptor(descriptor, adopted.descriptor_), "adopt");
    return adopted;
  }
  static conn adopt(int descriptor, std::error_code& error) noexcept {
    conn adopted;
    detail::store_error(error, detail::adopt_descriptor(descriptor, adopted.descriptor_));
    return adopted;
  }

  /// Waits for at least one byte. Gives 0 at the end of the stream.
  std::size_t read(void* data, std::size_t size) const {
    return count_of(detail::read_some(descriptor_, data, size), "read");
  }
  std::size_t read(void* data, std::size_t size, std::error_code& error) const noexcept {
    return count_of(detail::read_some(descriptor_, data, size), error);
  }

  /// Writes all of it, with no other write's bytes in between, and never raises SIGPIPE. The count
  /// is short only with an error.
  std::size_t write(const void* data, std::size_t size) const {
    const iovec piece{const_cast<void*>(data), size};
    return write({&piece, 1});
  }
  std::size_t write(const void* data, std::size_t size, std::error_code& error) const noexcept {
    const iovec piece{const_cast<void*>(data), size};
    return write({&piece, 1}, error);
  }
  std::size_t write(std::string_view text) const { return write(text.data(), text.size()); }
  std::size_t write(std::string_view text, std::error_code& error) const noexcept {
    return write(text.data(), text.size(), error);
  }

  /// The same for several pieces, which go in one system call if they fit.
  std::size_t write(std::span<const iovec> pieces) const {
    return count_of(detail::write_all(descriptor_, pieces.data(), pieces.size()), "write");
  }
  std::size_t write(std::span<const iovec> pieces, std::error_code& error) const noexcept {
    return count_of(detail::write_all(descriptor_, pieces.data(), pieces.size()), error);
  }
  ///   peer.write({header, body});
  std::size_t write(std::initializer_list<std::string_view> texts) const {
    return write(pieces_of(texts));
  }
  std::size_t write(std::initializer_list<std::string_view> texts, std::error_code& error) const {
    return write(pieces_of(texts), error);
  }

  /// The peer reads the end of the stream, and may still write.
  void shutdown_write() const {
    detail::raise_if_failed(detail::shut_down_writing(descriptor_), "shutdown_write");
  }
  void shutdown_write(std::error_code& error) const noexcept {
    detail::store_error(error, detail::shut_down_writing(descriptor_));
  }

  endpoint remote_endpoint() const { return endpoint_at(detail::socket_end::remote); }
  std::string remote_address() const { return remote_endpoint().to_string(); }

 private:
  friend class asio_stream;

  static std::vector<iovec> pieces_of(std::initializer_list<std::string_view> texts) {
    std::vector<iovec> pieces;
    pieces.reserve(texts.size());
    for (const std::string_view text : texts) {
      pieces.push_back({const_cast<char*>(text.data()), text.size()});
    }
    return pieces;
  }
};

/// Accepts connections. Its read deadline is that of `accept`.
///
///   weft::net::listener server = weft::net::listen(":7");
///   for (;;) weft::go(echo, server.accept());
class listener : public basic_socket {
 public:
  listener() = default;
  /// `file` is a Unix socket's, to remove on closing.
  explicit listener(detail::descriptor opened, std::string file = {}) noexcept
      : basic_socket(opened), file_(std::move(file)) {}
  listener(listener&&) noexcept = default;
  listener& operator=(listener&& other) noexcept {
    listener taken(std::move(other));
    std::swap(descriptor_, taken.descriptor_);
    file_.swap(taken.file_);
    return *this;
  }
  ~listener() { close(); }

  /// With errc::too_many_files_open, the client stays queued for a later call.
  conn accept() const {
    detail::descriptor accepted;
    detail::raise_if_failed(detail::accept_socket(descriptor_, accepted), "accept");
    return conn(accepted);
  }
  conn accept(std::error_code& error) const noexcept {
    detail::descriptor accepted;
    detail::store_error(error, detail::accept_socket(descriptor_, accepted));
    return conn(accepted);
  }

  // NOLINTNEXTLINE(bugprone-derived-method-shadowing-base-method): no base is used alone.
  void close() const noexcept {
    if (detail::close_descriptor(descriptor_) && !file_.empty()) unlink(file_.c_str());
  }

 private:
  std::string file_;
};

/// Sends and receives datagrams.
///
///   weft::net::endpoint sender;
///   std::size_t size = socket.read_from(buffer, sizeof buffer, sender);
///   socket.write_to(buffer, size, sender);
class udp_socket : public basic_socket {
 public:
  udp_socket() = default;
  explicit udp_socket(detail::descriptor opened) noexcept : basic_socket(opened) {}

  /// Waits for one datagram. What does not fit is lost.
  std::size_t read_from(void* data, std::size_t size, endpoint& sender) const {
    return count_of(detail::receive_datagram(descriptor_, data, size, sender.native()),
                    "read_from");
  }
  std::size_t read_from(void* data, std::size_t size, endpoint& sender,
                        std::error_code& error) const noexcept {
    return count_of(detail::receive_datagram(descriptor_, data, size, sender.native()), error);
  }

  std::size_t write_to(const void* data, std::size_t size, const endpoint& receiver) const {
    return count_of(detail::send_datagram(descriptor_, data, size, receiver.native()), "write_to");
  }
  std::size_t write_to(const void* data, std::size_t size, const endpoint& receiver,
                       std::error_code& error) const noexcept {
    return count_of(detail::send_datagram(descriptor_, data, size, receiver.native()), error);
  }
};

}  // namespace weft::net
