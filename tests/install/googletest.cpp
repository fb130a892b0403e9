// A GoogleTest suite that uses goroutines, with death tests in both styles.
//
// RUN: %weftxx -Wall -Wextra -Werror %s -lgtest_main -lgtest -o %t
// RUN: %bounded %t | FileCheck %s
//
// CHECK: [  PASSED  ] 6 tests.

#include <gtest/gtest.h>

#include <cstdlib>
#include <stdexcept>
#include <weft/weft.hpp>

namespace {

void throw_in_goroutine() {
  weft::wait_group group;
  group.go([] { throw std::runtime_error("the cause"); });
  group.wait();
}

// GoogleTest runs suites of this name first, so the child is the first to start the runtime.
TEST(goroutineDeathTest, forks_before_the_runtime_has_started) {
  EXPECT_DEATH(throw_in_goroutine(), "the cause");
  EXPECT_EXIT(weft::run([] { std::exit(3); }), testing::ExitedWithCode(3), "");
}

TEST(goroutine, may_assert) {
  const weft::chan<int> numbers;
  weft::wait_group group;
  group.go([=] {
    SCOPED_TRACE("receiver");
    ASSERT_EQ(numbers.recv(), 1);
    EXPECT_THROW(numbers.send(2), weft::channel_closed);
  });
  numbers.send(1);
  numbers.close();
  group.wait();
}

TEST(goroutine, may_fork_for_a_statement_that_does_not_use_weft) {
  weft::run([] { EXPECT_DEATH(std::abort(), ""); });
}

TEST(goroutine, cannot_start_in_the_fork_of_a_running_runtime) {
  weft::run([] {});
  EXPECT_DEATH(throw_in_goroutine(), "weft: .*fork");
}

TEST(goroutine, dies_in_the_threadsafe_style) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  weft::run([] {});
  EXPECT_DEATH(throw_in_goroutine(), "the cause");
}

TEST(goroutine, may_run_such_a_death_test_itself) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  weft::run([] { EXPECT_DEATH(throw_in_goroutine(), "the cause"); });
}

}  // namespace
