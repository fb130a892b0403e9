// Stacks start small, grow without moving, and shrink again.
#include <array>
#include <cstring>

#include "support.hpp"

namespace weft_test {
namespace {

constexpr long mebibyte = 1L << 20;

long stack_bytes() { return static_cast<long>(weft::stats().stack_bytes); }

struct link {
  const link* caller;
  long depth;
};

// Chains one link a frame, and at the bottom counts how many can still be followed.
[[gnu::noinline]] long count_links(const link* caller, long frames) {
  const link here{caller, caller->depth + 1};
  if (here.depth < frames) return opaque(count_links(&here, frames));
  weft::yield();
  long intact = 0;
  for (const link* frame = &here; frame->caller != nullptr; frame = frame->caller) {
    if (frame->depth == frames - intact) ++intact;
  }
  return intact;
}

long count_links(long frames) {
  const link top{nullptr, 0};
  return count_links(&top, frames);
}

GOROUTINE_TEST_ON(stack, pointers_stay_valid_a_million_frames_down, 1) {
  const auto before = weft::stats().stack_growths;
  const int frames = scaled(1'000'000);
  EXPECT_EQ(count_links(frames), frames);
  EXPECT_GT(weft::stats().stack_growths, before);
}

GOROUTINE_TEST(stack, many_goroutines_grow_and_shrink_together) {
  counter wrong;
  crowd(50, [&](int index) {
    for (int round = 1; round <= 6; ++round) {
      const long frames = 1 + ((index * round * 137) % scaled(4000));
      wrong.add_if(count_links(frames) != frames);
    }
  });
  EXPECT_EQ(wrong.get(), 0);
}

GOROUTINE_TEST(stack, shrinks_once_the_goroutine_parks) {
  const long before = stack_bytes();
  long deepest = 0;
  // ThreadSanitizer has room for 65,536 frames.
  at_depth(sanitized ? 50'000 : 100'000, [&] { deepest = stack_bytes(); });
  EXPECT_GT(deepest, before + mebibyte);
  EXPECT_TRUE(eventually([&] { return stack_bytes() < before + (mebibyte / 4); }))
      << stack_bytes() << " bytes, from " << before;
}

THREAD_TEST(stack, finished_goroutines_give_everything_back) {
  const long before = stack_bytes();
  crowd(200, [](int index) { at_depth(index * 5, [] { weft::yield(); }); });
  EXPECT_TRUE(eventually([&] { return stack_bytes() <= before; }))
      << stack_bytes() << " bytes, from " << before;
}

template <std::size_t Size>
[[gnu::noinline]] bool fill_frame() {
  std::array<char, Size> frame;
  std::memset(opaque(frame.data()), 'x', Size);
  weft::yield();
  return opaque(&frame)->front() == 'x' && frame.back() == 'x';
}

GOROUTINE_TEST_ON(stack, one_frame_may_exceed_a_thread_stack, 1) {
  EXPECT_TRUE(fill_frame<20 * mebibyte>());
}

GOROUTINE_TEST(stack, a_spare_segment_that_is_too_small_is_not_used) {
  EXPECT_TRUE(holds_at_every_depth([] {
    return fill_frame<100>() && fill_frame<1000>() && fill_frame<4096>() && fill_frame<40'000>() &&
           fill_frame<500>();
  }));
}

GOROUTINE_TEST(stack, other_goroutines_may_use_a_parked_frame) {
  counter wrong;
  crowd(20, [&](int index) {
    at_depth(index * 20, [&] {
      std::array<int, 16> slots{};
      crowd(16, [&](int slot) { at_depth(100, [&] { slots[slot] = index + slot; }); });
      for (int slot = 0; slot < 16; ++slot) wrong.add_if(slots[slot] != index + slot);
    });
  });
  EXPECT_EQ(wrong.get(), 0);
}

THREAD_TEST_ON(stack, a_million_goroutines_park_and_resume, 2) {
  const int count = scaled(1'000'000);
  const long before = stack_bytes();
  const weft::chan<int> release;
  counter arrived;
  counter resumed;
  weft::wait_group group;
  weft::run([&] {
    for (int index = 0; index < count; ++index) {
      group.go([&] {
        arrived.add(1);
        resumed.add_if(!release.recv());
      });
    }
  });
  EXPECT_TRUE(eventually([&] { return arrived.get() == count; }));
  EXPECT_EQ(static_cast<long>(weft::num_goroutines()), count);
  EXPECT_LT((stack_bytes() - before) / count, 4096);
  release.close();
  group.wait();
  EXPECT_EQ(resumed.get(), count);
}

}  // namespace
}  // namespace weft_test
