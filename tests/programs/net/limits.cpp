// The network at its limits: ten thousand connections, no descriptors left, nothing to do, a fork
// and an exit.
//
// RUN: %managed %s -o %t
// RUN: %run %t crowd
// RUN: %run %t no_descriptors
// RUN: %run %t at_rest
// RUN: %run %t fork_and_exit

#include <sys/resource.h>
#include <sys/wait.h>

#include <cstdlib>
#include <vector>
#include <weft/net.hpp>

#include "harness.hpp"

namespace {

namespace net = weft::net;

void limit_descriptors(rlim_t most) {
  rlimit limit{};
  REQUIRE(getrlimit(RLIMIT_NOFILE, &limit) == 0);
  limit.rlim_cur = most;
  REQUIRE(setrlimit(RLIMIT_NOFILE, &limit) == 0);
}

void echo(const net::conn& peer) {
  for (int value = 0; peer.read(&value, sizeof value) != 0;) peer.write(&value, sizeof value);
}

void require_echo(const net::conn& peer, int value) {
  int answer = -1;
  peer.write(&value, sizeof value);
  REQUIRE(peer.read(&answer, sizeof answer) == sizeof answer && answer == value);
}

void require_success_of(pid_t child) {
  int status = -1;
  REQUIRE(waitpid(child, &status, 0) == child && status == 0);
}

constexpr int crowd_size = 10'000;

void run_clients(const std::string& address) {
  std::vector<net::conn> clients(crowd_size);
  // One at a time, so that the listener's queue cannot overflow.
  for (net::conn& each : clients) require_echo(each = net::dial(address), 1);
  for (int round = 0; round < 2; ++round) {
    in_parallel(crowd_size, [&](int index) { require_echo(clients[index], index + round); });
  }
}

// The two ends are two processes, each of which needs only half as many descriptors.
void crowd() {
  limit_descriptors(crowd_size + 100);
  int ends[2];
  REQUIRE(pipe(ends) == 0);
  const pid_t child = fork();
  if (child == 0) {
    char address[64] = {};
    REQUIRE(read(ends[0], address, sizeof address - 1) > 0);
    weft::run(run_clients, address);
    return;
  }
  const net::listener server = net::listen("127.0.0.1:0");
  net::conn::adopt(ends[1]).write(server.local_address());
  weft::run([&] {
    counter ended{};
    weft::wait_group group;
    for (int index = 0; index < crowd_size; ++index) {
      net::conn peer = server.accept();
      REQUIRE(load(&ended) == 0 && weft::stats().threads < 100);
      group.go([&ended, peer = std::move(peer)] {
        echo(peer);
        increment(&ended);
      });
    }
    group.wait();
  });
  require_success_of(child);
}

void no_descriptors() {
  limit_descriptors(64);
  const net::listener server = net::listen("127.0.0.1:0");
  const std::string address = server.local_address();
  const net::conn client = net::dial(address);
  std::vector<int> hoard;
  for (int copy = 0; (copy = dup(STDERR_FILENO)) >= 0;) hoard.push_back(copy);

  std::error_code error;
  REQUIRE(!net::dial(address, error).is_open() && error == std::errc::too_many_files_open);
  REQUIRE(!server.accept(error).is_open() && error == std::errc::too_many_files_open);
  close(hoard.back());
  // No new event announces the client that is still queued.
  auto echoing = weft::spawn(echo, server.accept());
  require_echo(client, 7);
  client.close();
}

long sleeps_so_far() {
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  return usage.ru_nvcsw + usage.ru_nivcsw;
}

void at_rest() {
  const net::listener server = net::listen("127.0.0.1:0");
  const net::conn client = net::dial(server.local_address());
  auto echoing = weft::spawn(echo, server.accept());
  require_echo(client, 1);
  // A runtime that ticked or spun would never have a quiet spell.
  for (bool quiet = false; !quiet;) {
    const long sleeps = sleeps_so_far();
    const std::clock_t used = std::clock();
    usleep(200'000);
    quiet = sleeps_so_far() - sleeps <= 2 && std::clock() - used < CLOCKS_PER_SEC / 100;
  }
  require_echo(client, 2);
  client.close();
}

// Both processes destroy a static connection on which the parent has a goroutine parked.
void fork_and_exit() {
  static const net::listener server = net::listen("127.0.0.1:0");
  static const net::conn client = net::dial(server.local_address());
  static const net::conn peer = server.accept();
  weft::go(echo, std::cref(peer));
  require_echo(client, 1);
  const pid_t child = fork();
  if (child == 0) std::exit(0);
  require_success_of(child);
  require_echo(client, 2);
}

}  // namespace

int main(int /*count*/, char** arguments) {
  return run_scenario(arguments, {{"crowd", crowd},
                                  {"no_descriptors", in_goroutine<no_descriptors>},
                                  {"at_rest", at_rest},
                                  {"fork_and_exit", fork_and_exit}});
}
