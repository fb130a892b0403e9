// Boost.Beast's HTTP parser, fed a few bytes at a time by a caller that blocks in between.
//
// RUN: %compare(32)

#include <algorithm>
#include <boost/beast/http/parser.hpp>
#include <boost/beast/http/string_body.hpp>
#include <string>

#include "workload.h"

namespace http = boost::beast::http;

namespace {

// Every fourth request has a bad chunk.
std::string request_text(int seed) {
  std::string text = "POST /items/" + std::to_string(seed) + " HTTP/1.1\r\n";
  for (int index = 0; index < 20; ++index) {
    text += "X-Field-" + std::to_string(index) + ": " + std::string(seed + index, 'v') + "\r\n";
  }
  text += "Transfer-Encoding: chunked\r\n\r\n";
  for (int index = 0; index < 20; ++index) {
    text += "1a;note=x\r\n" + std::string(0x1a, static_cast<char>('a' + index)) + "\r\n";
  }
  return text + (seed % 4 == 3 ? "zz\r\n\r\n" : "0\r\n\r\n");
}

}  // namespace

void workload(int seed, FILE* report) {
  const std::string text = request_text(seed);
  http::request_parser<http::string_body> parser;
  boost::beast::error_code error;
  std::size_t consumed = 0;
  std::size_t arrived = 0;
  while (!parser.is_done() && (!error || error == http::error::need_more)) {
    arrived = std::min(text.size(), arrived + 50 + seed);
    error = {};
    consumed += parser.put(boost::asio::buffer(text.data() + consumed, arrived - consumed), error);
    block();
  }
  spin_until_tick();
  const auto& request = parser.get();
  for (const auto& field : request) {
    fprintf(report, "%s=%zu ", std::string(field.name_string()).c_str(), field.value().size());
  }
  fprintf(report, "%s %s %s\n", std::string(request.target()).c_str(), request.body().c_str(),
          error.message().c_str());
}
