// An HTTP/JSON server with one goroutine for each connection. routes.hpp lists what it answers.

#include <charconv>
#include <chrono>
#include <exception>
#include <iostream>
#include <map>
#include <stdexcept>
#include <string>
#include <weft/net.hpp>
#include <weft/weft.hpp>

#include "session.hpp"

namespace {

using namespace std::chrono_literals;
using options = std::map<std::string, std::string>;

constexpr const char* usage =
    "usage: weft-http-server [--listen ADDRESS] [--database FILE] [--timeout MILLISECONDS]\n"
    "                        [--certificate PEM_FILE --key PEM_FILE]\n";

options parse_options(int argc, char** argv) {
  options chosen{{"--listen", "127.0.0.1:8080"},
                 {"--database", ":memory:"},
                 {"--timeout", "10000"},
                 {"--certificate", ""},
                 {"--key", ""}};
  for (int index = 1; index < argc; index += 2) {
    const std::string name = argv[index];
    if (!chosen.contains(name)) throw std::invalid_argument("unknown option " + name);
    if (index + 1 == argc) throw std::invalid_argument(name + " needs a value");
    chosen[name] = argv[index + 1];
  }
  if (chosen["--certificate"].empty() != chosen["--key"].empty()) {
    throw std::invalid_argument("--certificate and --key go together");
  }
  return chosen;
}

std::chrono::milliseconds parse_timeout(std::string_view text) {
  int count = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), count);
  if (error != std::errc() || end != text.end() || count <= 0) {
    throw std::invalid_argument("--timeout takes a positive number");
  }
  return std::chrono::milliseconds(count);
}

/// Returns once the listener has been closed and its connections have ended.
void accept_clients(const weft::net::listener& listener, server::service& shared) {
  weft::wait_group sessions;
  while (!shared.shutdown.stop_requested()) {
    std::error_code error;
    weft::net::conn client = listener.accept(error);
    if (!error) {
      sessions.go(server::serve, std::move(client), std::ref(shared));
    } else if (listener.is_open()) {
      // Most likely there are no descriptors left. New clients stay queued until others leave.
      std::cerr << "accept: " << error.message() << '\n';
      weft::sleep_for(100ms);
    }
  }
  sessions.wait();
}

void run_server(const options& chosen) {
  const std::chrono::milliseconds timeout = parse_timeout(chosen.at("--timeout"));
  const std::string& key = chosen.at("--key");
  server::service shared{server::notes(chosen.at("--database")),
                         timeout,
                         key.empty() ? nullptr : server::load_tls(chosen.at("--certificate"), key),
                         {}};
  const weft::chan<int> signals = weft::notify_signals({SIGINT, SIGTERM});
  const weft::net::listener listener = weft::net::listen(chosen.at("--listen"));
  std::cout << "listening on " << listener.local_address() << '\n' << std::flush;

  auto acceptor = weft::spawn([&] { accept_clients(listener, shared); });
  signals.recv();
  shared.shutdown.request_stop();
  listener.close();
  acceptor.get();
  std::cout << "stopped\n";
}

}  // namespace

int main(int argc, char** argv) try {
  run_server(parse_options(argc, argv));
} catch (const std::invalid_argument& error) {
  std::cerr << error.what() << '\n' << usage;
  return 2;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
