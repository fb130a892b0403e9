// A connection as one of Boost.Asio's synchronous streams.
#pragma once

// First, because older releases of Asio use std::exchange without including <utility>.
#include "weft/net.hpp"

// Asio itself.
#include <array>
#include <boost/asio/buffer.hpp>
#include <boost/asio/error.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/system/system_error.hpp>
#include <cstddef>

namespace weft::net {

/// A SyncReadStream and SyncWriteStream, so Boost.Beast's and asio::ssl::stream's blocking calls
/// run on it, and park only their goroutine.
///
///   weft::net::asio_stream stream(server.accept());
///   boost::beast::http::read(stream, buffer, request);
///
/// Errors are Asio's: error::eof, error::timed_out, error::operation_aborted and so on.
class asio_stream {
 public:
  using executor_type = boost::asio::io_context::executor_type;
  using lowest_layer_type = asio_stream;

  explicit asio_stream(conn connection) noexcept : connection_(std::move(connection)) {}

  /// For deadlines and the rest.
  conn& connection() noexcept { return connection_; }
  const conn& connection() const noexcept { return connection_; }

  /// asio::ssl::stream asks for these. Its synchronous calls never run anything on the executor.
  static executor_type get_executor() {
    // Unlike the system's context, this starts no threads. A stream may outlive the statics.
    static auto* const never_run = new boost::asio::io_context(1);
    return never_run->get_executor();
  }
  lowest_layer_type& lowest_layer() noexcept { return *this; }
  const lowest_layer_type& lowest_layer() const noexcept { return *this; }

  template <typename Buffers>
  std::size_t read_some(const Buffers& buffers, boost::system::error_code& error) {
    error = {};
    const auto end = boost::asio::buffer_sequence_end(buffers);
    for (auto each = boost::asio::buffer_sequence_begin(buffers); each != end; ++each) {
      const boost::asio::mutable_buffer buffer(*each);
      if (buffer.size() == 0) continue;
      const std::size_t count =
          count_of(detail::read_some(connection_.descriptor_, buffer.data(), buffer.size()), error);
      if (count == 0 && !error) error = boost::asio::error::eof;
      return count;
    }
    return 0;
  }

  template <typename Buffers>
  std::size_t write_some(const Buffers& buffers, boost::system::error_code& error) {
    std::array<iovec, most_pieces> pieces;
    std::size_t count = 0;
    const auto end = boost::asio::buffer_sequence_end(buffers);
    for (auto each = boost::asio::buffer_sequence_begin(buffers);
         each != end && count < pieces.size(); ++each) {
      const boost::asio::const_buffer buffer(*each);
      if (buffer.size() != 0) pieces[count++] = {const_cast<void*>(buffer.data()), buffer.size()};
    }
    return count_of(detail::write_all(connection_.descriptor_, pieces.data(), count), error);
  }

  template <typename Buffers>
  std::size_t read_some(const Buffers& buffers) {
    boost::system::error_code error;
    return count_or_raise(read_some(buffers, error), error);
  }

  template <typename Buffers>
  std::size_t write_some(const Buffers& buffers) {
    boost::system::error_code error;
    return count_or_raise(write_some(buffers, error), error);
  }

  /// How Beast closes a stream.
  friend void beast_close_socket(asio_stream& stream) noexcept { stream.connection_.close(); }

  /// How Beast ends a WebSocket. The role is a template so that this header needs no Beast. As the
  /// protocol asks, the server closes first; neither closes with data unread, which would reset.
  template <typename Role>
  friend void teardown(Role role, asio_stream& stream, boost::system::error_code& error) {
    std::error_code peer_has_gone;
    if (role == Role::server) stream.connection_.shutdown_write(peer_has_gone);
    std::array<char, 512> unread;
    while (stream.read_some(boost::asio::buffer(unread), error) != 0) {
    }
    if (error == boost::asio::error::eof) error = {};
    stream.connection_.close();
  }

 private:
  /// Beast makes a piece of each header field.
  static constexpr std::size_t most_pieces = 32;

  static std::size_t count_of(detail::io_result result, boost::system::error_code& error) noexcept {
    error.assign(result.error, boost::asio::error::get_system_category());
    return result.count;
  }

  static std::size_t count_or_raise(std::size_t count, const boost::system::error_code& error) {
    if (error) detail::raise(boost::system::system_error(error));
    return count;
  }

  conn connection_;
};

}  // namespace weft::net
