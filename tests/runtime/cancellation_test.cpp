// cancel_scope and its tokens.
#include <array>

#include "sync_support.hpp"

namespace weft_test {
namespace {

constexpr std::errc timed_out = std::errc::timed_out;
constexpr std::errc cancelled = std::errc::operation_canceled;
constexpr std::errc not_interrupted{};

void nap() { weft::sleep_for(10us); }

constexpr std::array<void (*)(), 6> endless_calls{
    [] { weft::chan<int>().recv(); },
    [] { weft::chan<int>().send(1); },
    [] { weft::select(weft::on_recv(weft::chan<int>()), weft::on_timeout(never)); },
    [] { weft::select(); },
    [] { weft::sleep_for(never); },
    [] { weft::sleep_until(std::chrono::system_clock::time_point::max()); }};
constexpr auto block = endless_calls[0];

TEST_ON_BOTH_HOSTS(cancel_scope, a_deadline_interrupts_every_call_and_never_early) {
  for (const auto call : endless_calls) {
    EXPECT_TRUE(gives_up_on_time([&](auto limit) {
      const weft::cancel_scope scope(limit);
      return interruption_of(call) != timed_out || interruption_of(call) != timed_out;
    }));
  }
  EXPECT_EQ(interruption_of(nap), not_interrupted);
}

TEST_ON_BOTH_HOSTS(cancel_scope, a_stop_interrupts_every_call) {
  for (int round = 0; round < scaled(600); ++round) {
    std::stop_source source;
    const weft::cancel_scope scope(source.get_token());
    weft::go([source]() mutable { source.request_stop(); });
    ASSERT_EQ(interruption_of(endless_calls.at(round % endless_calls.size())), cancelled);
  }
}

TEST_ON_BOTH_HOSTS(cancel_scope, once_ended_it_refuses_ready_calls_but_not_polls_or_locks) {
  const weft::chan<int> box(2);
  box.send(1);
  weft::semaphore permits(0);
  const weft::cancel_scope scope;
  scope.cancel();
  EXPECT_EQ(interruption_of([&] { box.send(2); }), cancelled);
  EXPECT_EQ(interruption_of([&] { box.recv(); }), cancelled);
  EXPECT_EQ(interruption_of([&] { weft::select(weft::on_recv(box)); }), cancelled);
  EXPECT_TRUE(box.try_send(3));
  EXPECT_EQ(weft::select(weft::on_recv(box), weft::otherwise()), 0U);
  EXPECT_EQ(box.try_recv(), 3);
  EXPECT_TRUE(gives_up_on_time([&](auto limit) { return permits.try_acquire_for(limit); }));
}

TEST_ON_BOTH_HOSTS(cancel_scope, shorter_limits_inside_it_are_not_errors) {
  const weft::cancel_scope scope(steady_clock::now() + never);
  EXPECT_EQ(interruption_of(nap), not_interrupted);
  EXPECT_EQ(weft::select(weft::on_timeout(10us)), 0U);
  EXPECT_FALSE(weft::current_stop_token().stop_requested());
}

TEST_ON_BOTH_HOSTS(cancel_scope, an_end_reaches_inwards_but_not_outwards) {
  const weft::cancel_scope outer;
  {
    const weft::cancel_scope middle(1ms);
    const weft::cancel_scope inner(never);
    EXPECT_EQ(interruption_of(block), timed_out);
  }
  {
    const weft::cancel_scope inner;
    inner.cancel();
  }
  EXPECT_EQ(interruption_of(nap), not_interrupted);
  const weft::cancel_scope inner(never);
  outer.cancel();
  EXPECT_EQ(interruption_of(block), cancelled);
  const weft::cancel_scope late;
  EXPECT_EQ(interruption_of(block), cancelled);
}

TEST_ON_BOTH_HOSTS(cancel_scope, spawn_and_task_group_inherit_it_and_go_does_not) {
  weft::task<std::errc> grandchild;
  {
    const weft::cancel_scope scope(1ms);
    grandchild = weft::spawn([] { return weft::spawn(interruption_of, block).get(); });
    weft::task_group group;
    group.go(block);
    EXPECT_EQ(interruption_of([&] { group.wait(); }), timed_out);
    weft::wait_group apart;
    apart.go([] { EXPECT_EQ(interruption_of(nap), not_interrupted); });
    apart.wait();
  }
  EXPECT_EQ(grandchild.get(), timed_out);
}

GOROUTINE_TEST(cancel_scope, each_goroutine_and_thread_has_its_own) {
  counter wrong;
  mixed_crowd(30, [&](int index) {
    const weft::cancel_scope scope;
    const bool ends = index % 2 == 0;
    if (ends) scope.cancel();
    for (int round = 0; round < 10; ++round) {
      weft::yield();
      wrong.add_if(interruption_of(nap) != (ends ? cancelled : not_interrupted));
    }
  });
  EXPECT_EQ(wrong.get(), 0);
}

TEST_ON_BOTH_HOSTS(cancel_scope, a_deadline_stops_the_token_of_code_that_never_blocks) {
  EXPECT_FALSE(weft::current_stop_token().stop_possible());
  EXPECT_TRUE(gives_up_on_time([](auto limit) {
    const weft::cancel_scope outer(limit);
    const weft::cancel_scope inner;
    const std::stop_token token = weft::current_stop_token();
    while (!token.stop_requested()) {
    }
    return interruption_of(nap) != timed_out;
  }));
}

TEST_ON_BOTH_HOSTS(cancel_scope, a_select_on_its_token_hears_of_a_stop_instead_of_throwing) {
  for (int round = 0; round < scaled(400); ++round) {
    std::stop_source source;
    const weft::cancel_scope scope(source.get_token());
    weft::go([source]() mutable { source.request_stop(); });
    ASSERT_NO_THROW(weft::select(weft::on_stop(weft::current_stop_token())));
  }
}

TEST_ON_BOTH_HOSTS(cancel_scope, a_select_on_its_token_hears_of_the_deadline_too) {
  for (int round = 0; round < 20; ++round) {
    const weft::cancel_scope scope(300us);
    ASSERT_NO_THROW(weft::select(weft::on_stop(weft::current_stop_token())));
  }
}

// Holds a call to `stop` up halfway, while the owner sees the stop and makes a new object, which
// the allocator puts in the old one's place.
template <class Owned>
void replace_while_being_stopped(void (*stop)(Owned&), std::stop_token (*token_of)(Owned&),
                                 void (*use)(Owned&)) {
  weft::semaphore halfway(0);
  weft::semaphore replaced(0);
  std::optional<Owned> owned(std::in_place);
  const std::stop_callback hold_up(token_of(*owned), [&] {
    halfway.release();
    replaced.acquire();
  });
  weft::wait_group stopper;
  stopper.go(stop, std::ref(*owned));
  halfway.acquire();
  owned.emplace();
  replaced.release();
  stopper.wait();
  EXPECT_EQ(interruption_of([&] { use(*owned); }), not_interrupted);
}

THREAD_TEST_ON(cancel_scope, may_be_left_as_soon_as_its_token_is_stopped, 2) {
  replace_while_being_stopped<weft::cancel_scope>([](auto& scope) { scope.cancel(); },
                                                  [](auto&) { return weft::current_stop_token(); },
                                                  [](auto&) { nap(); });
}

THREAD_TEST_ON(task_group, may_be_destroyed_as_soon_as_its_token_is_stopped, 2) {
  replace_while_being_stopped<weft::task_group>([](auto& group) { group.request_stop(); },
                                                [](auto& group) { return group.get_stop_token(); },
                                                [](auto& group) {
                                                  group.go(nap);
                                                  group.wait();
                                                });
}

}  // namespace
}  // namespace weft_test
