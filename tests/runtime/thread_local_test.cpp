// A thread_local belongs to the goroutine, unless it is per_thread or foreign.
#include <unistd.h>

#include <algorithm>
#include <array>
#include <string>
#include <thread>
#include <vector>

#include "foreign.hpp"
#include "support.hpp"
#include "thread_locals.hpp"

namespace weft_test {
namespace {

struct holder {
  static thread_local int member;
};

thread_local int holder::member = 15;
thread_local int zeroed;
__thread int gnu_spelling = 16;
thread_local int computed = opaque(17);
thread_local const char* relocated = "constant";
thread_local std::array<char, 100'000> large_buffer;
alignas(256) thread_local char over_aligned;
WEFT_PER_THREAD thread_local int per_thread_number = 0;

int& function_local() {
  thread_local int number = opaque(18);
  return number;
}

constexpr std::array initial_values{11, 12, 13, 14, 15, 0, 16, 17, 18};

std::array<int*, initial_values.size()> numbers() {
  return {&external_number, &inline_number, &templated<int>, &local_of_inline_function(),
          &holder::member,  &zeroed,        &gnu_spelling,   &computed,
          &function_local()};
}

// Checks that every kind of variable is fresh, and then that it keeps its address and value.
bool variables_are_mine(int mark, const std::function<void()>& let_others_run) {
  const auto addresses = numbers();
  const auto value = [](const int* number) { return *number; };
  const bool fresh = std::ranges::equal(addresses, initial_values, {}, value) &&
                     external_text == "external" && *relocated == 'c' && templated<double> == 13;
  for (int* number : addresses) *number = mark;
  std::string& text = external_text;
  text.assign(100, static_cast<char>(mark));
  relocated = "mine";
  templated<double> = mark;
  let_others_run();
  return fresh && numbers() == addresses &&
         std::ranges::count(addresses, mark, value) == std::ssize(addresses) &&
         &text == &external_text && text.back() == static_cast<char>(mark) &&
         templated<double> == mark;
}

GOROUTINE_TEST(thread_locals, are_kept_through_preemption) {
  EXPECT_TRUE(holds_when_preempted([](int index, spin_barrier& barrier) {
    return variables_are_mine(100 + index, [&] { barrier.meet(); });
  }));
}

GOROUTINE_TEST(thread_locals, are_kept_through_blocking_and_fresh_in_every_goroutine) {
  const weft::chan<int> channel;
  counter wrong;
  for (int wave = 0; wave < 3; ++wave) {
    crowd(40, [&](int index) {
      wrong.add_if(!variables_are_mine(100 + index, [&] {
        index % 2 == 0 ? channel.send(0) : static_cast<void>(channel.recv());
        weft::sleep_for(100us);
      }));
    });
  }
  EXPECT_EQ(wrong.get(), 0);
}

GOROUTINE_TEST(thread_locals, may_be_first_used_at_any_depth) {
  EXPECT_TRUE(holds_at_every_depth([] { return variables_are_mine(1, [] { weft::yield(); }); }));
}

GOROUTINE_TEST(thread_locals, are_per_thread_on_plain_threads) {
  const auto on_new_thread = [](const std::function<void()>& body) { std::jthread(body).join(); };
  EXPECT_TRUE(variables_are_mine(1, [&] {
    on_new_thread([&] {
      EXPECT_TRUE(variables_are_mine(2, [&] {
        on_new_thread([] { EXPECT_TRUE(variables_are_mine(3, [] {})); });
        EXPECT_TRUE(weft::run([] { return variables_are_mine(4, [] {}); }));
      }));
    });
  }));
}

THREAD_TEST(thread_locals, are_one_variable_in_every_file_and_in_callbacks) {
  const auto check = [] {
    const variable_addresses here;
    EXPECT_TRUE(addresses_in_defining_file() == here);
    foreign::call([&] { EXPECT_TRUE(variable_addresses() == here); });
  };
  check();
  crowd(4, [&](int) { check(); });
}

GOROUTINE_TEST(thread_locals, may_be_large_or_over_aligned) {
  counter wrong;
  for (int wave = 0; wave < 2; ++wave) {
    crowd(10, [&](int index) {
      const auto mark = static_cast<char>(index + 1);
      wrong.add_if(large_buffer.front() != 0 || large_buffer.back() != 0 || over_aligned != 0);
      large_buffer.fill(over_aligned = mark);
      weft::sleep_for(100us);
      wrong.add_if(large_buffer.front() != mark || large_buffer.back() != mark ||
                   !is_aligned(&over_aligned, 256));
    });
  }
  EXPECT_EQ(wrong.get(), 0);
}

// Gives the calling goroutine or thread a thread_local whose destructor is `action`.
template <int Tag>
void at_end(const std::function<void()>& action) {
  thread_local const on_exit hook{action};
}

THREAD_TEST(thread_locals, are_destroyed_in_reverse_order_by_their_owner) {
  const weft::chan<int> order;
  const auto body = [order] {
    const std::uint64_t owner = weft::goroutine_id();
    zeroed = 100;
    const auto report = [=](int tag) {
      order.send(weft::goroutine_id() == owner ? zeroed + tag : -1);
    };
    at_end<2>([=] { report(2); });
    at_end<1>([=] { report(1); });
    at_end<3>([=] {
      at_depth(500, [&] { report(3); });
      at_end<4>([=] { report(4); });
    });
  };
  const auto expect_order = [&] {
    for (const int expected : {103, 104, 101, 102}) EXPECT_EQ(order.recv(), expected);
  };
  weft::go(body);
  expect_order();
  const std::jthread thread(body);
  expect_order();
}

GOROUTINE_TEST(thread_locals, are_constructed_on_first_use_and_destroyed_once) {
  census objects;
  counter constructed;
  const auto use = [&] {
    thread_local const tracked object = [&] {
      weft::yield();
      return tracked(objects, static_cast<int>(constructed.next()));
    }();
    return object.value();
  };
  crowd(100, [&](int index) {
    if (index % 2 == 0) EXPECT_EQ(use(), use());
  });
  EXPECT_EQ(code_thrown_by([&] { weft::run([&] { throw failure{use()}; }); }), 50);
  EXPECT_EQ(constructed.get(), 51);
  EXPECT_TRUE(eventually([&] { return objects.alive.get() == 0; })) << objects.alive.get();
}

GOROUTINE_TEST_ON(thread_locals, a_throwing_initialiser_is_tried_again, 1) {
  int attempts = 0;
  const auto use = [&] {
    thread_local const int value = ++attempts < 2 ? throw failure{1} : attempts;
    return value;
  };
  EXPECT_EQ(code_thrown_by(use), 1);
  EXPECT_EQ(use(), 2);
  EXPECT_EQ(use(), 2);
}

GOROUTINE_TEST(thread_locals, a_destructor_is_preempted) {
  const int count = weft::max_procs() + 2;
  spin_barrier barrier(count);
  counter destroyed;
  crowd(count, [&](int) {
    at_end<0>([&] {
      barrier.meet();
      destroyed.add(1);
    });
  });
  EXPECT_TRUE(eventually([&] { return destroyed.get() == count; }));
}

// Nobody else may use the variable between two blocking calls, even through preemption.
void expect_exclusive_use(int& (*variable)()) {
  EXPECT_TRUE(holds_when_preempted([&](int index, spin_barrier& barrier) {
    int& mine = variable();
    mine = index;
    barrier.meet();
    return *opaque(&mine) == index && &variable() == &mine;
  }));
}

GOROUTINE_TEST(per_thread, variables_are_not_shared_through_preemption) {
  expect_exclusive_use([]() -> int& { return per_thread_number; });
  expect_exclusive_use([]() -> int& { return external_per_thread; });
  expect_exclusive_use([]() -> int& { return foreign::thread_value; });
  expect_exclusive_use([]() -> int& { return *foreign::thread_value_address(); });
}

// The addresses must be worked out again after each blocking call, within one function.
GOROUTINE_TEST(per_thread, variables_follow_the_os_thread) {
  counter wrong;
  crowd(16, [&](int) {
    for (int round = 0; round < 20; ++round) {
      if (per_thread_number <= 1000) per_thread_number = 1000 + gettid();
      wrong.add_if(per_thread_number != 1000 + gettid());
      wrong.add_if(&foreign::thread_value != foreign::thread_value_address());
      wrong.add_if(&foreign::thread_text != foreign::thread_text_address());
      wrong.add_if(foreign::thread_text != "foreign");
      if (round % 4 == 0) usleep(200);  // Brings in more threads.
      weft::yield();
    }
  });
  EXPECT_EQ(wrong.get(), 0);
}

// Outlives every thread that may still hold an object.
census per_thread_objects;

GOROUTINE_TEST_ON(per_thread, objects_outlive_the_goroutine_that_made_them, 1) {
  const auto use = [] {
    WEFT_PER_THREAD thread_local const tracked object(per_thread_objects, gettid());
    return object.value() == gettid();
  };
  for (int index = 0; index < 200; ++index) EXPECT_TRUE(weft::run(use));
  weft::sleep_for(1ms);
  EXPECT_GT(per_thread_objects.alive.get(), 0);
  EXPECT_LE(per_thread_objects.alive.get(), static_cast<long>(weft::stats().threads));
}

}  // namespace
}  // namespace weft_test
