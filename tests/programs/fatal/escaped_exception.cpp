// An exception that escapes `go` ends the process with its message and a backtrace.
//
// RUN: %managed %s -o %t
// RUN: %run --fatal 'exception.*at_depth' --stderr 'the disk is on fire' %t standard
// RUN: %run --fatal exception --stderr "'int'" %t integer
// RUN: %run --fatal exception --stderr stoi %t foreign
// RUN: %run %t rethrown

#include <stdexcept>
#include <string>

#include "harness.hpp"

namespace {

void throw_standard() {
  at_depth(200, [] { throw std::runtime_error("the disk is on fire"); });
}

void throw_integer() { throw 3; }

void throw_from_library() { REQUIRE(std::stoi("not a number") == 0); }

template <void (*body)()>
void let_escape() {
  weft::go(body);
  for (;;) pause();
}

// The control: `run` hands the same exception to its caller.
void rethrown() {
  std::string message;
  try {
    weft::run(throw_standard);
  } catch (const std::runtime_error& error) {
    message = error.what();
  }
  REQUIRE(message == "the disk is on fire");
}

}  // namespace

int main(int, char** arguments) {
  return run_scenario(arguments, {{"standard", let_escape<throw_standard>},
                                  {"integer", let_escape<throw_integer>},
                                  {"foreign", let_escape<throw_from_library>},
                                  {"rethrown", rethrown}});
}
