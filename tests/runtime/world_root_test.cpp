// What is among the roots, and what is not. tests/programs/world tries every instruction.
#include <bit>
#include <cstring>
#include <stdexcept>
#include <thread>

#include "foreign.hpp"
#include "world_support.hpp"

namespace weft_test {
namespace {

using weft::goroutine_status;

GOROUTINE_TEST(world_roots, the_callers_own_frames) {
  const mark kept;
  EXPECT_FALSE(kept.is_root());
  const long* held = kept.address();
  at_depth(200, [&] { EXPECT_TRUE(kept.is_root()); });
  use(held);
}

GOROUTINE_TEST(world_roots, a_running_loop_has_its_live_pointer_but_no_scalars) {
  const mark live;
  const mark scalar;
  const auto disguised = std::bit_cast<double>(scalar.address());
  counter stage;
  const subject spinner([&] {
    const long* held = live.address();
    std::array<volatile double, 8> numbers{};
    for (volatile double& number : numbers) number = disguised * opaque(1);
    stage.add(1);
    stage.spin_until(2);
    use(held);
  });
  ASSERT_TRUE(eventually([&] { return stage.get() == 1; }));
  weft::suspend(spinner.id(), [&](weft::goroutine_view view) {
    EXPECT_TRUE(live.is_root_of(view));
    EXPECT_FALSE(scalar.is_root_of(view));
    int copies = 0;
    view.for_each_word([&](void* word) { copies += word == scalar.address(); });
    EXPECT_GE(copies, 8);
  });
  stage.add(1);
}

GOROUTINE_TEST_ON(world_roots, both_buffers_of_a_comparison_that_is_under_way, 2) {
  // Pages that are never written cost nothing but time.
  constexpr std::size_t size = std::size_t{64} << 20U;
  static std::array<std::array<char, size>, 2> buffers;
  std::atomic<bool> finished = false;
  const subject comparer([&] {
    while (!finished)
      opaque(std::memcmp(opaque(buffers[0].data()), opaque(buffers[1].data()), size));
  });
  std::array<bool, 2> in_middle{};
  const auto note = [&](void* word) {
    const auto offset = std::bit_cast<std::size_t>(word) - std::bit_cast<std::size_t>(&buffers);
    if (offset < 2 * size && offset % size / (size / 4) == 1) in_middle[offset / size] = true;
  };
  EXPECT_TRUE(eventually([&] {
    weft::suspend(comparer.id(), [&](weft::goroutine_view view) { view.for_each_root(note); });
    return in_middle[0] || in_middle[1];
  }));
  EXPECT_TRUE(in_middle[0] && in_middle[1]);
  finished = true;
}

GOROUTINE_TEST(world_roots, frames_and_arguments_behind_nested_gates) {
  const mark outer;
  const mark inner;
  const mark argument;
  const blocking_pipe pipe;
  const subject reader([&] {
    const long* first = outer.address();
    foreign::call([&] {
      const long* second = inner.address();
      pipe.wait(argument.address());
      use(second);
    });
    use(first);
  });
  EXPECT_TRUE(eventually(
      [&] { return status_of(reader.id()) == goroutine_status::foreign && argument.is_root(); }));
  EXPECT_TRUE(outer.is_root());
  EXPECT_TRUE(inner.is_root());
  pipe.release();
}

GOROUTINE_TEST(world_roots, frames_above_a_destructor_that_the_library_calls) {
  const mark kept;
  bool found = false;
  const long* held = kept.address();
  try {
    struct thrown {
      const mark* asked;
      bool* answer;
      ~thrown() { *answer = asked->is_root(); }
    };
    throw thrown{&kept, &found};
  } catch (...) {  // NOLINT(bugprone-empty-catch): its end is the point.
  }
  use(held);
  EXPECT_TRUE(found);
}

thread_local long* own_pointer;

GOROUTINE_TEST(world_roots, thread_locals_until_their_goroutine_ends) {
  const mark kept;
  const weft::chan<int> finish;
  {
    const subject owner([&] {
      own_pointer = kept.address();
      finish.recv();
    });
    owner.await(goroutine_status::waiting);
    EXPECT_TRUE(kept.is_root());
    finish.close();
  }
  EXPECT_FALSE(kept.is_root());
}

// On a plain thread, whose own frames are not roots.

THREAD_TEST(world_roots, buffered_values_until_they_are_received) {
  const weft::chan<long*> values(3);
  const std::array<mark, 5> marks;
  for (std::size_t index = 0; index < marks.size(); ++index) {
    if (index >= 2) values.recv();
    values.send(marks[index].address());
    for (std::size_t other = 0; other < marks.size(); ++other) {
      EXPECT_EQ(marks[other].is_root(), other == index || other + 1 == index);
    }
  }
}

THREAD_TEST(world_roots, the_values_of_blocked_senders) {
  const weft::chan<long*> values;
  const std::array<mark, 4> marks;
  const auto offer = [&](const mark& offered) {
    weft::select(weft::on_send(values, offered.address(), [] {}));
  };
  const subject sender([&] { values.send(marks[0].address()); });
  const subject selector([&] { offer(marks[1]); });
  const std::jthread sending_thread([&] { values.send(marks[2].address()); });
  const std::jthread selecting_thread([&] { offer(marks[3]); });
  sender.await(goroutine_status::waiting);
  selector.await(goroutine_status::waiting);
  for (const mark& each : marks) EXPECT_TRUE(eventually([&] { return each.is_root(); }));
  for (std::size_t count = 0; count < marks.size(); ++count) values.recv();
}

THREAD_TEST(world_roots, closures_small_and_large_until_they_have_run) {
  const mark small;
  const mark large;
  weft::wait_group group;
  weft::stop_the_world([&](const weft::world& world) {
    group.go(use, small.address());
    group.go(
        [padding = std::array<long, 40>{}, held = large.address()] { use(held + padding[0]); });
    EXPECT_TRUE(small.is_root_of(world));
    EXPECT_TRUE(large.is_root_of(world));
  });
  group.wait();
  EXPECT_FALSE(small.is_root());
  EXPECT_FALSE(large.is_root());
}

THREAD_TEST(world_roots, a_tasks_result_until_it_is_taken) {
  const mark result;
  weft::task<long*> task = weft::spawn([&] { return result.address(); });
  task.wait();
  EXPECT_TRUE(result.is_root());
  task.get();
  EXPECT_FALSE(result.is_root());
}

THREAD_TEST(world_roots, the_captures_and_result_of_run) {
  const mark captured;
  EXPECT_TRUE(weft::run(
      [&captured, held = captured.address()] { return captured.is_root() && held != nullptr; }));

  // A thread_local's destructor runs after the result has been stored, and before run returns.
  static mark result;
  static bool found;
  result = {};
  weft::run([] {
    thread_local const on_exit ask([] { found = result.is_root(); });
    return result.address();
  });
  EXPECT_TRUE(std::exchange(found, false));
}

}  // namespace
}  // namespace weft_test
