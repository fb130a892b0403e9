#pragma once

#include <chrono>
#include <memory>
#include <stop_token>
#include <string>
#include <weft/net.hpp>

#include "notes.hpp"

namespace boost::asio::ssl {
class context;
}

namespace server {

/// What all connections share.
struct service {
  notes store;
  /// For each of: reading and handling a request, and writing its reply.
  std::chrono::milliseconds request_timeout;
  /// Null for plain HTTP.
  std::shared_ptr<boost::asio::ssl::context> tls;
  /// Once it is stopped, each connection finishes the request that it has begun, and closes.
  std::stop_source shutdown;
};

/// Loads a certificate chain and its key from PEM files.
std::shared_ptr<boost::asio::ssl::context> load_tls(const std::string& certificate,
                                                    const std::string& key);

/// Answers requests until the client leaves or goes quiet, or the server shuts down.
void serve(weft::net::conn client, service& shared);

}  // namespace server
