// WEFT_TRACE, WEFT_DEBUG=schedtrace, and the histogram of scheduling latency.
//
// RUN: %once %managed %s -o %t
// DEFINE: %{traced} = %once env WEFT_MAXPROCS=1 WEFT_TRACE=%t.json %end
// DEFINE: %{check} = %once %python %S/Inputs/summarize_trace.py %t.json | %once FileCheck %s --check-prefix
// RUN: %{traced} 0 %t everything && %{check}=ALL
// RUN: %{traced} 0 %t flood && %{check}=FLOOD
// RUN: %{traced} SIGABRT %t crash && %{check}=CRASH
// RUN: %once rm -f %t.json.* && %{traced} 0 %t child && %{check}=PARENT && %once ls %t.json.*
// RUN: %once env WEFT_TRACE=/dev/stdout %t everything | %once cat > %t.json && %{check}=ALL
// RUN: %once env WEFT_TRACE=%t.missing/x %end 2 %t crash | %once FileCheck %s --check-prefix=BAD
// BAD: weft: WEFT_TRACE: cannot use "{{.*}}missing/x"; it accepts a file that can be written (No such
//
// RUN: %once env WEFT_MAXPROCS=1 WEFT_DEBUG=schedtrace=5 %end 0 %t latency \
// RUN:   | %once FileCheck %s --check-prefix=SCHED
// SCHED-COUNT-3: weft: sched {{[0-9]+}} ms: procs=1 {{.*}} goroutines={{[0-9]+}}

#include <weft/net.hpp>

#include "harness.hpp"

namespace {

template <class Body>
void go_as(weft::wait_group& group, const char* name, const Body& body) {
  group.go([=] {
    weft::set_name(name);
    body();
  });
}

// ALL-DAG: {{^}}track P0
// ALL-DAG: {{^}}track P1
// ALL-DAG: 'receiver': blocked: channel receive
// ALL-DAG: 'receiver': ended
// ALL-DAG: 'sender': blocked: sleep
// ALL-DAG: 'timer' wakes 'sender'
// ALL-DAG: 'sender' wakes 'receiver'
// ALL-DAG: 'reader': blocked: network
// ALL-DAG: 'network' wakes 'reader'
// ALL-DAG: 'yielder': yielded
// ALL-DAG: 'spinner': preempted by signal
// ALL-DAG: 'caller': preempted at a check
// ALL-DAG: 'napper': handed off
// ALL-DAG: {{^}}hand-off
// ALL-DAG: {{^}}steal
// ALL-DAG: stop the world on stops of the world
// ALL-DAG: wake on other threads
// ALL-DAG: 'a "b"\\\n\xe9\ufffd': ended
void everything() {
  weft::set_max_procs(1);
  const weft::chan<int> channel;
  int ends[2];
  REQUIRE(pipe(ends) == 0);
  weft::wait_group group;
  go_as(group, "receiver", [=] { channel.recv(); });
  go_as(group, "reader", [=] { weft::net::wait_readable(ends[0]); });
  go_as(group, "sender", [=] {
    weft::sleep_for(20ms);
    channel.send(1);
    REQUIRE(write(ends[1], "x", 1) == 1);
  });
  go_as(group, "a \"b\"\\\né\xff", [] {});
  group.wait();

  static hog_control hogs;
  go_as(group, "spinner", [] { spin(&hogs); });
  go_as(group, "caller", [] {
    while (load(&hogs.released) == 0) at_depth(10, [] {});
  });
  go_as(group, "napper", [] { usleep(50'000); });
  go_as(group, "yielder", [] { weft::yield(); });
  wait_until([] {
    const weft::statistics counts = weft::stats();
    return counts.async_preemptions > 2 && counts.sync_preemptions > 2 && counts.handoffs != 0;
  });
  weft::stop_the_world([](weft::world&) {});
  increment(&hogs.released);
  group.wait();

  weft::set_max_procs(2);
  while (weft::stats().steals == 0) weft::run([] { require_preemption(); });
}

// FLOOD: 'goroutine 1': blocked: channel
void flood() {
  const weft::chan<int> ball;
  weft::go([ball] {
    while (ball.recv()) continue;
  });
  const auto resident = [] { return process_status("VmRSS: %ld"); };
  const long before = resident();
  for (int round = 0; round < 100'000; ++round) ball.send(round);
  // The events would take 38 MB.
  REQUIRE(resident() - before < 10'000);
}

// CRASH: 'doomed': blocked: sleep
void crash() {
  weft::set_name("doomed");
  weft::sleep_for(1ms);
  std::abort();
}

// PARENT-NOT: doomed
// PARENT:     'parent': ended
// PARENT-NOT: doomed
void child() {
  weft::set_name("parent");
  const std::string command = "/proc/" + std::to_string(getpid()) + "/exe crash";
  REQUIRE(std::system(command.c_str()) != 0);
}

// Each goroutine waits at least as long as its spawner goes on.
void latency() {
  for (int round = 0; round < 10; ++round) {
    weft::sleep_for(3ms);
    const weft::no_preempt stubborn;
    usleep(3000);
    weft::go([] {});
    usleep(5000);
  }
  const weft::latency_histogram waits = weft::stats().scheduling_latency;
  REQUIRE(waits.samples() >= 5 && waits.percentile(100) > 5ms);
  REQUIRE(waits.percentile(0) <= waits.percentile(50));
}

constexpr weft::latency_histogram known{{0, 50, 0, 49, 1}};
static_assert(known.samples() == 100 && known.percentile(0) == 2us && known.percentile(50) == 2us &&
              known.percentile(99) == 8us && known.percentile(100) == 16us &&
              weft::latency_histogram().percentile(50) == 0us);

}  // namespace

int main(int /*argc*/, char** argv) {
  return run_scenario(argv, {{"everything", everything},
                             {"flood", in_goroutine<flood>},
                             {"crash", in_goroutine<crash>},
                             {"child", in_goroutine<child>},
                             {"latency", in_goroutine<latency>}});
}
