// What the server does, apart from HTTP.
//
//   GET  /hello      a greeting
//   GET  /primes/N   how many primes are below N, the slow way
//   POST /notes      stores {"text": "..."} in SQLite
//   GET  /notes/ID   fetches it again
#pragma once

#include <chrono>
#include <string>
#include <string_view>

#include "notes.hpp"

namespace server {

struct request {
  std::string_view method;
  std::string_view target;
  std::string_view body;
  std::chrono::steady_clock::time_point deadline;
};

struct reply {
  unsigned status;
  std::string json;
};

reply route(const request& asked, notes& store);
reply failure(unsigned status, std::string_view reason);

}  // namespace server
