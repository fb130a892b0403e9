// ThreadSanitizer finds a race between goroutines even on one P, and knows what orders them.
//
// RUN: %managed -fsanitize=thread %s -o %t
// DEFINE: %{races} = FileCheck %s --check-prefix=RACE
// RUN: %reports %t race-unordered | FileCheck %s --check-prefixes=RACE,ORIGIN
// RUN: %reports %t race-after-end | %{races}
// RUN: %reports %t race-across-yield | %{races}
// RUN: %reports %t race-between-senders | %{races}
// RUN: %reports %t race-back-through-buffer | %{races}
// RUN: %reports %t race-between-readers | %{races}
// RUN: %reports %t race-between-dones | %{races}
// RUN: %run --stderr '\A\Z' %t ordered

#include <cerrno>
#include <mutex>
#include <shared_mutex>
#include <sstream>
#include <string>
#include <thread>
#include <weft/net.hpp>

#include "harness.hpp"

namespace {

int shared = 0;

// RACE:   WARNING: ThreadSanitizer: data race
// RACE:     #0 {{.*}}touch{{.*}}thread.cpp:[[#@LINE+5]]
// RACE:   Previous {{(read|write)}}
// RACE:     #0 {{.*}}touch{{.*}}thread.cpp:[[#@LINE+3]]
// ORIGIN: 'goroutine {{[0-9]+}}' {{.*}} created by
// ORIGIN:   both{{.*}}thread.cpp:{{[0-9]+}}
[[gnu::noinline]] void touch() { ++shared; }

// `first` is well under way before `second` begins.
template <class First, class Second>
void both(First first, Second second) {
  weft::wait_group group;
  group.go(first);
  weft::sleep_for(5ms);
  group.go(second);
  group.wait();
}

// Whether `signal` in one goroutine orders it before `await` in another, whichever comes first.
template <class Signal, class Await>
void across(Signal signal, Await await) {
  const auto before = [&] { touch(), signal(); };
  const auto after = [&] { await(), touch(); };
  both(before, after);
  both(after, before);
}

void race_unordered() {
  const auto slowly = [] { weft::sleep_for(10ms), touch(), weft::sleep_for(20ms); };
  both(slowly, slowly);
}

void race_after_end() { both(touch, touch); }

void race_across_yield() {
  in_parallel(2, [](int) { weft::yield(), touch(), weft::yield(); });
}

void race_between_senders() {
  const weft::chan<int> roomy(2);
  both([&] { touch(), roomy.send(1); }, [&] { roomy.send(2), touch(); });
}

void race_back_through_buffer() {
  const weft::chan<int> roomy(2);
  roomy.send(1);
  both([&] { touch(), roomy.recv(); }, [&] { roomy.send(2), touch(); });
}

void race_between_readers() {
  weft::shared_mutex lock;
  const auto write_as_reader = [&] {
    const std::shared_lock reading(lock);
    touch();
  };
  both(write_as_reader, write_as_reader);
}

void race_between_dones() {
  weft::wait_group group;
  group.add(2);
  both([&] { touch(), group.done(); }, [&] { group.done(), touch(); });
}

template <class Value>
void ordered_by_channels() {
  for (const std::size_t capacity : {0, 1}) {
    const weft::chan<Value> channel(capacity);
    const auto send = [&] { channel.send({}); };
    const auto receive = [&] { REQUIRE(channel.recv()); };
    const auto select_send = [&] { weft::select(weft::on_send(channel, Value{})); };
    const auto select_receive = [&] { weft::select(weft::on_recv(channel)); };
    across(send, receive);
    across(select_send, select_receive);
    // A receive makes room for the next send.
    if (capacity != 0) send();
    across(receive, send);
  }
}

template <class Lock>
void ordered_by_lock() {
  Lock lock;
  in_parallel(4, [&](int) {
    for (int round = 0; round < 100; ++round) {
      const std::scoped_lock guard(lock);
      touch();
      if (round % 10 == 0) weft::yield();
    }
  });
}

void ordered_by_the_rest() {
  const weft::chan<int> closed;
  both([&] { closed.recv(), touch(); }, [&] { touch(), closed.close(); });
  weft::semaphore tokens(0);
  across([&] { tokens.release(); }, [&] { tokens.acquire(); });
  weft::wait_group group;
  group.add();
  both([&] { group.wait(), touch(); }, [&] { touch(), group.done(); });
  const std::stop_source source;
  both([&] { weft::select(weft::on_stop(source.get_token())), touch(); },
       [&] { touch(), source.request_stop(); });

  weft::net::listener listener = weft::net::listen("127.0.0.1:0");
  weft::net::conn near = weft::net::dial("127.0.0.1:" + std::to_string(listener.port()));
  weft::net::conn far = listener.accept();
  char byte = 0;
  across([&] { near.write("x", 1); }, [&] { far.read(&byte, 1); });

  const weft::chan<int> with_thread;
  std::thread plain([&] { with_thread.recv(), touch(); });
  touch();
  with_thread.send(1);
  plain.join();
}

// Goroutines take turns with stacks, closures, variables and the thread's own state.
void reuse() {
  for (int round = 0; round < 20; ++round) {
    weft::go([text = std::string(100, 'x')]() mutable {
      thread_local int own = 0;
      errno = ++own;
      std::ostringstream stream;
      stream << 1.5 << text;
      text = stream.str();
      try {
        at_depth(10, [] { throw 1; });
      } catch (int) {
        weft::chan<std::string>(1).send(text);
      }
    });
    weft::sleep_for(100us);
  }
}

void ordered() {
  ordered_by_channels<int>();
  ordered_by_channels<std::string>();
  ordered_by_lock<weft::mutex>();
  ordered_by_lock<weft::shared_mutex>();
  ordered_by_lock<std::mutex>();
  ordered_by_the_rest();
  reuse();
  require_preemption();
  // Nothing else orders this before the end of the process.
  static std::string destroyed_at_exit;
  weft::go([] { destroyed_at_exit.assign(100, 'x'); });
  weft::sleep_for(5ms);
}

}  // namespace

int main(int /*argc*/, char** argv) {
  return run_scenario(argv, {{"race-unordered", race_unordered},
                             {"race-after-end", in_goroutine<race_after_end>},
                             {"race-across-yield", in_goroutine<race_across_yield>},
                             {"race-between-senders", race_between_senders},
                             {"race-back-through-buffer", race_back_through_buffer},
                             {"race-between-readers", race_between_readers},
                             {"race-between-dones", race_between_dones},
                             {"ordered", in_goroutine<ordered>}});
}
