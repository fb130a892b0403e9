// Starting goroutines with go and run: arguments, results, identity, and who may call.
#include <array>
#include <memory>
#include <numeric>
#include <set>
#include <stdexcept>
#include <string>
#include <thread>
#include <type_traits>
#include <vector>

#include "foreign.hpp"
#include "support.hpp"

namespace weft_test {
namespace {

struct throws_on_copy {
  throws_on_copy() = default;
  throws_on_copy(const throws_on_copy& /*other*/) { throw failure{7}; }
  void operator()() const { ADD_FAILURE() << "a goroutine that failed to start has run"; }
};

GOROUTINE_TEST(go, copies_arguments_before_it_returns) {
  const weft::chan<int> start;
  const weft::chan<std::string> result;
  std::string text(100, 'a');
  weft::go(
      [=](const std::string& copy) {
        start.recv();
        result.send(copy);
      },
      text);
  text.assign(100, 'b');
  start.send(0);
  EXPECT_EQ(result.recv(), std::string(100, 'a'));
}

GOROUTINE_TEST(go, takes_move_only_functions_and_arguments) {
  const weft::chan<int> result;
  weft::go([result, left = std::make_unique<int>(40)](
               std::unique_ptr<int> right) { result.send(*left + *right); },
           std::make_unique<int>(2));
  EXPECT_EQ(result.recv(), 42);
}

GOROUTINE_TEST(go, invokes_as_std_thread_does) {
  struct target {
    weft::chan<int> result;
    void member(int value) const { result.send(value); }
    void operator()() const&& { result.send(2); }
    void operator()() const& { result.send(-2); }
  };
  const target object;
  weft::go(&target::member, &object, 1);
  EXPECT_EQ(object.result.recv(), 1);
  weft::go(object);
  EXPECT_EQ(object.result.recv(), 2) << "the copy is called as an rvalue";

  int referred = 0;
  weft::go(
      +[](int& place, const weft::chan<int>& done) {
        place = 3;
        done.send(0);
        return "a result is ignored";
      },
      std::ref(referred), object.result);
  object.result.recv();
  EXPECT_EQ(referred, 3);
}

template <std::size_t Size, std::size_t Alignment>
void expect_closures_arrive_intact() {
  struct alignas(Alignment) payload {
    std::array<unsigned char, Size> bytes;
  };
  constexpr int count = 8;
  const weft::chan<bool> intact;
  payload sent{};
  std::iota(sent.bytes.begin(), sent.bytes.end(), 1);
  for (int index = 0; index < count; ++index) {
    weft::go([&, copy = sent] { intact.send(is_aligned(&copy) && copy.bytes == sent.bytes); });
  }
  for (int index = 0; index < count; ++index) {
    EXPECT_EQ(intact.recv(), true) << Size << " bytes aligned to " << Alignment;
  }
}

GOROUTINE_TEST(go, takes_large_and_over_aligned_closures) {
  expect_closures_arrive_intact<1, 1>();
  expect_closures_arrive_intact<32, 32>();
  expect_closures_arrive_intact<200, 8>();
  expect_closures_arrive_intact<900, 128>();
  expect_closures_arrive_intact<8, 4096>();
  expect_closures_arrive_intact<100'000, 16>();
}

GOROUTINE_TEST(go, copies_lvalues_once_and_destroys_everything) {
  census objects;
  {
    const tracked original(objects);
    weft::go([](const tracked&, const tracked&) {}, original, tracked(objects));
  }
  EXPECT_TRUE(eventually([&] { return objects.alive.get() == 0; }));
  EXPECT_EQ(objects.copies.get(), 1);
  EXPECT_EQ(objects.relocated.get(), 0);
}

GOROUTINE_TEST(go, a_throwing_copy_reaches_the_caller_and_starts_nothing) {
  census objects;
  const throws_on_copy thrower;
  EXPECT_EQ(code_thrown_by([&] { weft::go(thrower); }), 7);
  EXPECT_EQ(code_thrown_by(
                [&] { weft::go([](auto&&...) {}, tracked(objects), thrower, tracked(objects)); }),
            7);
  weft::wait_group group;
  EXPECT_EQ(code_thrown_by([&] { group.go(thrower); }), 7);
  group.wait();
  EXPECT_EQ(objects.alive.get(), 0);
  EXPECT_EQ(weft::num_goroutines(), 1U);
  spin_barrier preemption_is_back(weft::max_procs() + 1);
  for (int index = 0; index < weft::max_procs(); ++index) {
    group.go([&] { preemption_is_back.meet(); });
  }
  preemption_is_back.meet();
  group.wait();
}

GOROUTINE_TEST(go, copying_an_argument_may_block_and_start_goroutines) {
  struct busy_copy {
    int generation = 0;
    busy_copy() = default;
    busy_copy(const busy_copy& other)
        : generation(weft::run([&] { return other.generation + 1; })) {}
  };
  const weft::chan<int> result;
  weft::go([=](const busy_copy& copy) { result.send(copy.generation); }, busy_copy());
  EXPECT_GE(result.recv(), 1);
}

GOROUTINE_TEST(go, the_closure_is_destroyed_in_the_goroutine_and_may_block) {
  const weft::chan<std::uint64_t> ids;
  const auto report = [ids](const int* /*unused*/) { ids.send(weft::goroutine_id()); };
  const int token = 0;
  weft::go([ids, last = std::unique_ptr<const int, decltype(report)>(&token, report)] {
    ids.send(weft::goroutine_id());
  });
  const auto while_running = ids.recv();
  EXPECT_EQ(ids.recv(), while_running);
}

void count_leaves(int levels, counter& leaves) {
  if (levels == 0) {
    leaves.add(1);
    return;
  }
  crowd(4, [&](int) { count_leaves(levels - 1, leaves); });
}

GOROUTINE_TEST(go, a_tree_of_goroutines_finishes) {
  counter leaves;
  count_leaves(5, leaves);
  EXPECT_EQ(leaves.get(), 1024);
}

THREAD_TEST(go, ids_are_distinct_stable_and_zero_on_a_thread) {
  std::vector<std::uint64_t> ids(1000);
  counter changed;
  for (int wave = 0; wave < 10; ++wave) {
    crowd(100, [&](int index) {
      const std::uint64_t id = weft::goroutine_id();
      weft::yield();
      changed.add_if(weft::goroutine_id() != id);
      ids[(wave * 100) + index] = id;
    });
  }
  const std::set distinct(ids.begin(), ids.end());
  EXPECT_EQ(distinct.size(), ids.size());
  EXPECT_FALSE(distinct.contains(0));
  EXPECT_EQ(changed.get(), 0);
  EXPECT_EQ(weft::goroutine_id(), 0U);
}

THREAD_TEST(go, num_goroutines_counts_the_living) {
  const weft::chan<int> release;
  for (int index = 0; index < 300; ++index) weft::go([=] { release.recv(); });
  EXPECT_EQ(weft::num_goroutines(), 300U);
  for (int index = 0; index < 100; ++index) release.send(0);
  EXPECT_TRUE(eventually([] { return weft::num_goroutines() == 200; }));
  release.close();
}

THREAD_TEST(go, works_from_threads_that_then_exit) {
  const int each = scaled(2000);
  const weft::chan<int> finished;
  {
    std::array<std::jthread, 4> threads;
    for (auto& thread : threads) {
      thread = std::jthread([=] {
        for (int index = 0; index < each; ++index) weft::go([=] { finished.send(1); });
      });
    }
  }
  int total = 0;
  for (int index = 0; index < 4 * each; ++index) total += finished.recv().value_or(0);
  EXPECT_EQ(total, 4 * each);
}

GOROUTINE_TEST(go, a_thread_started_by_a_goroutine_is_plain) {
  std::uint64_t id = 1;
  int answer = 0;
  std::jthread([&] {
    id = weft::goroutine_id();
    const weft::no_preempt harmless;
    const weft::thread_pin also_harmless;
    weft::yield();
    at_depth(5000, [&] { answer = weft::run([] { return 42; }); });
  }).join();
  EXPECT_EQ(id, 0U);
  EXPECT_EQ(answer, 42);
}

THREAD_TEST(go, works_from_foreign_code) {
  EXPECT_EQ(foreign::sum_with_goroutines(20), 210);
  EXPECT_EQ(weft::run([] { return foreign::sum_with_goroutines(20); }), 210);
}

THREAD_TEST(go, runs_a_foreign_function) {
  const weft::chan<int> result;
  weft::go(foreign::call, [=] { result.send(foreign::use_huge_frame(5)); });
  EXPECT_EQ(result.recv(), 5);
}

THREAD_TEST(run, returns_any_kind_of_result) {
  EXPECT_NE(weft::run([] { return weft::goroutine_id(); }), 0U);
  EXPECT_EQ(*weft::run([] { return std::make_unique<int>(3); }), 3);
  EXPECT_EQ(weft::run([kept = std::make_unique<int>(4)]() mutable { return ++*kept; }), 5);
  EXPECT_EQ(weft::run([] { return foreign::aligned{6}; }).word, 6);
  static_assert(std::is_void_v<decltype(weft::run([] {}))>);

  census objects;
  EXPECT_EQ(weft::run([&] { return tracked(objects, 8); }).value(), 8);
  EXPECT_EQ(objects.alive.get(), 0);
  EXPECT_EQ(objects.copies.get(), 0);
}

THREAD_TEST(run, returns_references) {
  int place = 0;
  int& lvalue = weft::run([&]() -> int& { return place; });
  const int& constant = weft::run([&]() -> const int& { return place; });
  const int&& rvalue = weft::run([&]() -> int&& { return static_cast<int&&>(place); });
  EXPECT_EQ(&lvalue, &place);
  EXPECT_EQ(&constant, &place);
  EXPECT_EQ(&rvalue, &place);
}

THREAD_TEST(run, rethrows) {
  EXPECT_EQ(code_thrown_by([] { weft::run([]() -> std::string { throw failure{3}; }); }), 3);
  EXPECT_THROW(weft::run([] { foreign::throw_error("from a library"); }), std::runtime_error);
  EXPECT_EQ(std::uncaught_exceptions(), 0);
  EXPECT_FALSE(std::current_exception());
}

int nest_runs(int levels, const std::function<int()>& innermost) {
  if (levels == 0) return innermost();
  return weft::run([&] { return nest_runs(levels - 1, innermost) + 1; });
}

GOROUTINE_TEST(run, nests) {
  EXPECT_EQ(nest_runs(200, [] { return 0; }), 200);
  EXPECT_EQ(code_thrown_by([] { nest_runs(50, []() -> int { throw failure{9}; }); }), 9);
  const std::uint64_t outer = weft::goroutine_id();
  EXPECT_NE(weft::run([] { return weft::goroutine_id(); }), outer);
}

THREAD_TEST(run, does_not_wait_for_the_goroutines_that_it_started) {
  const weft::chan<int> later;
  weft::run([=] { weft::go([=] { later.send(1); }); });
  EXPECT_EQ(later.recv(), 1);
}

THREAD_TEST(run, serves_several_threads_at_once) {
  counter wrong;
  {
    std::array<std::jthread, 4> threads;
    for (auto& thread : threads) {
      thread = std::jthread([&] {
        for (int round = 0; round < 100; ++round) {
          wrong.add_if(weft::run([=] { return round; }) != round);
        }
      });
    }
  }
  EXPECT_EQ(wrong.get(), 0);
}

}  // namespace
}  // namespace weft_test
