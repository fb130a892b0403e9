// Signals arrive on channels, in place of their usual effects.
//
// RUN: %managed %s -o %t
// RUN: %run %t on-thread
// RUN: %run %t beside-hogs
// RUN: %run %t flood
// RUN: %run %t uncatchable

#include <csignal>

#include "harness.hpp"

namespace {

void send_to_self(int number) { REQUIRE(kill(getpid(), number) == 0); }

void each_subscriber_hears_its_own() {
  const auto both = weft::notify_signals({SIGINT, SIGTERM});
  const auto one = weft::notify_signals({SIGTERM});
  for (int round = 0; round < 20; ++round) {
    weft::notify_signals({SIGINT, SIGTERM});  // Abandoned at once.
    send_to_self(SIGINT);
    REQUIRE(both.recv() == SIGINT);
    send_to_self(SIGTERM);
    REQUIRE(both.recv() == SIGTERM);
    REQUIRE(one.recv() == SIGTERM);
  }
  one.close();
  weft::sleep_for(50ms);  // Long enough for an idle runtime to stop looking.
  send_to_self(SIGTERM);
  REQUIRE(both.recv() == SIGTERM);
  REQUIRE(!both.try_recv() && !one.recv());
}

void beside_hogs() {
  hog_control control{};
  weft::wait_group hogs;
  for (int index = 0; index < weft::max_procs(); ++index) hogs.go(spin, &control);
  each_subscriber_hears_its_own();
  increment(&control.released);
  hogs.wait();
}

void a_full_channel_holds_nobody_up() {
  const auto unread = weft::notify_signals({SIGUSR1});
  const auto read = weft::notify_signals({SIGUSR1});
  for (int round = 0; round < 100; ++round) {
    send_to_self(SIGUSR1);
    REQUIRE(read.recv() == SIGUSR1);
  }
  REQUIRE(unread.size() == unread.capacity());
}

void refuses_what_cannot_be_caught() {
  for (const int number : {SIGKILL, SIGSTOP, 0, -1, NSIG}) {
    try {
      weft::notify_signals({number});
      REQUIRE(false);
    } catch (const std::invalid_argument& error) {
      REQUIRE(strstr(error.what(), std::to_string(number).c_str()) != nullptr);
    }
  }
}

}  // namespace

int main(int, char** arguments) {
  return run_scenario(arguments, {{"on-thread", each_subscriber_hears_its_own},
                                  {"beside-hogs", in_goroutine<beside_hogs>},
                                  {"flood", in_goroutine<a_full_channel_holds_nobody_up>},
                                  {"uncatchable", refuses_what_cannot_be_caught}});
}
