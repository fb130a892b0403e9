// One connection, in Beast's blocking style. Where it would block, only its goroutine waits.

#include "session.hpp"

#include <atomic>
#include <boost/asio/ssl/context.hpp>
#include <boost/asio/ssl/stream.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/http/read.hpp>
#include <boost/beast/http/string_body.hpp>
#include <boost/beast/http/write.hpp>
#include <exception>
#include <iostream>
#include <weft/asio.hpp>

#include "routes.hpp"

namespace server {
namespace {

namespace http = boost::beast::http;
namespace ssl = boost::asio::ssl;
using boost::system::error_code;
using std::chrono::steady_clock;

constexpr std::chrono::seconds idle_timeout{60};
constexpr std::size_t first_read_size = 512;

std::string_view view_of(boost::beast::string_view text) { return {text.data(), text.size()}; }

template <typename Stream>
class session {
 public:
  session(Stream& stream, service& shared)
      : stream_(stream), client_(stream.lowest_layer().connection()), shared_(shared) {}

  void run() {
    const std::stop_callback interrupt(shared_.shutdown.get_token(), [this] {
      if (idle_) client_.set_read_deadline(steady_clock::now());
    });
    while (await_request() && answer_request()) {
    }
  }

 private:
  /// An idle connection waits here, outside Beast's frames, so it keeps only a small stack.
  bool await_request() {
    if (buffer_.size() != 0) return true;
    client_.set_read_deadline(steady_clock::now() + idle_timeout);
    idle_ = true;
    if (shared_.shutdown.stop_requested()) return false;
    error_code error;
    buffer_.commit(stream_.read_some(buffer_.prepare(first_read_size), error));
    idle_ = false;
    return !error;
  }

  /// False if the connection should close.
  [[gnu::noinline]] bool answer_request() {
    const steady_clock::time_point deadline = steady_clock::now() + shared_.request_timeout;
    client_.set_read_deadline(deadline);
    http::request_parser<http::string_body> parser;
    error_code error;
    http::read(stream_, buffer_, parser, error);
    if (error) {
      const bool late = error == boost::asio::error::timed_out;
      return send(failure(late ? 408 : 400, error.message()), 11, false);
    }
    const auto& asked = parser.get();
    reply answer =
        route({view_of(asked.method_string()), view_of(asked.target()), asked.body(), deadline},
              shared_.store);
    return send(std::move(answer), asked.version(),
                asked.keep_alive() && !shared_.shutdown.stop_requested());
  }

  bool send(reply answer, unsigned version, bool keep_alive) {
    http::response<http::string_body> response(http::int_to_status(answer.status), version,
                                               std::move(answer.json));
    response.set(http::field::content_type, "application/json");
    response.keep_alive(keep_alive);
    response.prepare_payload();
    client_.set_write_deadline(steady_clock::now() + shared_.request_timeout);
    error_code error;
    http::write(stream_, response, error);
    return keep_alive && !error;
  }

  Stream& stream_;
  const weft::net::conn& client_;
  service& shared_;
  boost::beast::flat_buffer buffer_;
  std::atomic<bool> idle_ = false;
};

[[gnu::noinline]] void serve_with_tls(weft::net::asio_stream& plain, service& shared) {
  ssl::stream<weft::net::asio_stream&> secure(plain, *shared.tls);
  plain.connection().set_deadline(steady_clock::now() + shared.request_timeout);
  error_code error;
  if (secure.handshake(ssl::stream_base::server, error)) return;
  session(secure, shared).run();
  // Sends the closing alert, without waiting for the client's.
  plain.connection().set_read_deadline(steady_clock::now());
  plain.connection().set_write_deadline(steady_clock::now() + shared.request_timeout);
  secure.shutdown(error);  // NOLINT(bugprone-unused-return-value): it closes either way.
}

}  // namespace

std::shared_ptr<ssl::context> load_tls(const std::string& certificate, const std::string& key) {
  auto context = std::make_shared<ssl::context>(ssl::context::tls_server);
  context->use_certificate_chain_file(certificate);
  context->use_private_key_file(key, ssl::context::pem);
  return context;
}

void serve(weft::net::conn client, service& shared) try {
  weft::net::asio_stream plain(std::move(client));
  if (shared.tls) {
    serve_with_tls(plain, shared);
  } else {
    session(plain, shared).run();
  }
} catch (const std::exception& error) {
  std::cerr << "dropped a connection: " << error.what() << '\n';
}

}  // namespace server
