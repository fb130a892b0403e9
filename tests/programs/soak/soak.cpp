// Everything at once, checking itself, for the number of seconds given as the argument.
// A worker that stops making progress shows as a hang.
//
// RUN: %managed %s -o %t
// RUN: %run --procs 2 --stderr 'resident KiB' %t 2

#include <poll.h>

#include <array>
#include <cerrno>
#include <cfenv>
#include <cstdlib>
#include <mutex>
#include <random>
#include <shared_mutex>
#include <stdexcept>
#include <string>
#include <thread>
#include <vector>

#include "harness.hpp"

namespace {

// Each activity does one round of work, whose size follows from a random number.

// A call-free loop with three sums that must agree, in integer, vector and x87 registers.
void compute(unsigned random) {
  const unsigned long terms = random % 500'000;
  unsigned long whole = 0;
  double real = 0;
  long double extended = 0;
  for (unsigned long term = 1; term <= terms; ++term) {
    whole += term;
    real += static_cast<double>(term);
    extended += static_cast<long double>(term);
  }
  REQUIRE(whole == terms * (terms + 1) / 2);
  REQUIRE(real == static_cast<double>(whole) && extended == static_cast<long double>(whole));
}

void pipeline(unsigned random) {
  constexpr int items = 100;
  const weft::chan<std::string> texts(random % 4);
  const weft::chan<int> numbers(random % 7);
  weft::go([=] {
    for (int item = 0; item < items; ++item) texts.send(std::string(item, 'x'));
    texts.close();
  });
  weft::go([=] {
    in_parallel(3, [&](int) {
      for (const std::string& text : texts) numbers.send(static_cast<int>(text.size()));
    });
    numbers.close();
  });
  int total = 0;
  for (const int number : numbers) total += number;
  REQUIRE(total == items * (items - 1) / 2);
}

void sleep_briefly(unsigned random) {
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::microseconds(random % 3000);
  weft::sleep_until(deadline);
  REQUIRE(std::chrono::steady_clock::now() >= deadline);
}

// None of these calls is retried, so EINTR is a failure.
void block_in_kernel(unsigned random) {
  int ends[2];
  REQUIRE(pipe(ends) == 0);
  weft::go([random, end = ends[1]] {
    REQUIRE(poll(nullptr, 0, 1) == 0);
    compute(random % 10'000);
    REQUIRE(usleep(random % 500) == 0);
    REQUIRE(write(end, &random, sizeof random) == sizeof random && close(end) == 0);
  });
  unsigned received = 0;
  REQUIRE(read(ends[0], &received, sizeof received) == sizeof received && received == random);
  REQUIRE(close(ends[0]) == 0);
}

void lock(unsigned random) {
  static std::shared_mutex mutex;
  static std::recursive_mutex inner;
  static unsigned value;
  if (random % 3 == 0) {
    const std::shared_lock reader(mutex);
    const unsigned seen = value;
    weft::yield();
    REQUIRE(value == seen);
    return;
  }
  const std::scoped_lock writer(mutex);
  const std::scoped_lock once(inner);
  value = random;
  compute(random % 20'000);
  weft::sleep_for(10us);
  const std::scoped_lock twice(inner);
  REQUIRE(value == random);
}

void throw_and_catch(unsigned random) {
  struct blocks_while_unwinding {
    ~blocks_while_unwinding() {
      weft::yield();
      REQUIRE(std::uncaught_exceptions() == 1);
    }
  };
  const std::string message = std::to_string(random);
  std::string caught;
  try {
    try {
      const blocks_while_unwinding guard;
      at_depth(static_cast<int>(random % 200), [&] { throw std::runtime_error(message); });
    } catch (...) {
      weft::sleep_for(20us);
      throw;
    }
  } catch (const std::runtime_error& error) {
    caught = error.what();
  }
  REQUIRE(caught == message && std::uncaught_exceptions() == 0);
}

counter locals_made;
counter locals_destroyed;

void keep_own_state(unsigned random) {
  struct context {
    context() { increment(&locals_made); }
    ~context() { increment(&locals_destroyed); }
    std::vector<unsigned> values;
  };
  in_parallel(4, [random](int index) {
    thread_local context own;
    REQUIRE(own.values.empty());
    own.values.push_back(random + index);
    const auto identity = std::this_thread::get_id();
    const int rounding = index % 2 == 0 ? FE_UPWARD : FE_TOWARDZERO;
    std::fesetround(rounding);
    weft::yield();
    errno = index + 1;
    compute(random % 50'000);
    REQUIRE(errno == index + 1 && std::fegetround() == rounding);
    REQUIRE(own.values == std::vector{random + index} && identity == std::this_thread::get_id());
  });
}

void recurse(unsigned random) {
  at_depth(static_cast<int>(random % 20'000), [] {
    weft::yield();
    REQUIRE(use_huge_frame(6) == 6);
  });
}

void sort_with_callback(unsigned random) {
  std::array<int, 50> numbers{};
  for (unsigned index = 0; index < numbers.size(); ++index) {
    numbers[index] = static_cast<int>((index * 7 + random % 50) % 50);
  }
  std::qsort(numbers.data(), numbers.size(), sizeof(int), [](const void* left, const void* right) {
    const int difference = *static_cast<const int*>(left) - *static_cast<const int*>(right);
    if (difference == 1) weft::yield();
    return difference;
  });
  for (int index = 0; index < 50; ++index) REQUIRE(numbers[index] == index);
}

void burst(unsigned random) {
  const int count = static_cast<int>(random % 500);
  counter ran{};
  in_parallel(count, [&](int) { increment(&ran); });
  REQUIRE(load(&ran) == count);
}

void visit_from_thread(unsigned random) {
  std::thread([random] { REQUIRE(weft::run([random] { return random; }) == random); }).join();
}

void change_procs(unsigned random) {
  weft::set_max_procs(static_cast<int>(1 + random % 5));
  weft::set_time_slice(std::chrono::microseconds(100 + random % 2000));
  weft::sleep_for(100ms);
}

struct activity {
  const char* name;
  void (*round)(unsigned random);
  counter rounds{};
};

activity activities[] = {
    {"compute", compute},
    {"channels", pipeline},
    {"sleeps", sleep_briefly},
    {"blocking calls", block_in_kernel},
    {"locks", lock},
    {"exceptions", throw_and_catch},
    {"own state", keep_own_state},
    {"recursion", recurse},
    {"callbacks", sort_with_callback},
    {"bursts", burst},
    {"plain threads", visit_from_thread},
    {"changes of P", change_procs},
};

void report() {
  const auto line = [](const char* name, auto value) {
    fprintf(stderr, "%-20s %12lu\n", name, static_cast<unsigned long>(value));
  };
  for (const activity& each : activities) line(each.name, load(&each.rounds));
  const auto stats = weft::stats();
  line("async preemptions", stats.async_preemptions);
  line("sync preemptions", stats.sync_preemptions);
  line("steals", stats.steals);
  line("hand-offs", stats.handoffs);
  line("stack growths", stats.stack_growths);
  line("stack bytes", stats.stack_bytes);
  line("threads", stats.threads);
  line("peak resident KiB", process_status("VmHWM: %ld"));
  line("resident KiB", process_status("VmRSS: %ld"));
}

}  // namespace

int main(int count, char** arguments) {
  REQUIRE(count == 2);
  const auto end = std::chrono::steady_clock::now() + std::chrono::seconds(std::stoi(arguments[1]));
  constexpr int kinds = std::size(activities);
  constexpr int workers_of_each_kind = 3;
  in_parallel(kinds * workers_of_each_kind, [end](int index) {
    activity& own = activities[index % kinds];
    std::minstd_rand random(index + 1);
    do {
      own.round(random());
      increment(&own.rounds);
    } while (std::chrono::steady_clock::now() < end);
  });
  wait_until([] { return weft::num_goroutines() == 0; });
  REQUIRE(load(&locals_made) == load(&locals_destroyed) && weft::stats().held_threads == 0);
  report();
}
