// What the tests of select, locks and cancellation share.
#pragma once

#include <memory>
#include <system_error>
#include <thread>
#include <vector>

#include "support.hpp"

// The body runs as a goroutine on 1, 2 and 8 Ps, and then on the main thread.
#define TEST_ON_BOTH_HOSTS(suite, name)                                   \
  void suite##_##name##_body();                                           \
  GOROUTINE_TEST(suite, name) { suite##_##name##_body(); }                \
  THREAD_TEST_ON(suite##_on_thread, name, 2) { suite##_##name##_body(); } \
  void suite##_##name##_body()

namespace weft_test {

// Longer than any test may take.
inline constexpr auto never = 1h;

// As `crowd`, but every third member, from the third on, is a plain thread.
inline void mixed_crowd(int count, const std::function<void(int)>& body) {
  std::vector<std::jthread> threads;
  weft::wait_group group;
  for (int index = 0; index < count; ++index) {
    if (index % 3 != 2) {
      group.go([&body, index] { body(index); });
      continue;
    }
    group.add();
    threads.emplace_back([&, index] {
      body(index);
      group.done();
    });
  }
  group.wait();
}

// The code of the std::system_error that `body` throws, or zero.
inline std::errc interruption_of(const std::function<void()>& body) {
  try {
    body();
  } catch (const std::system_error& error) {
    return static_cast<std::errc>(error.code().value());
  }
  return {};
}

// Whether `attempt` fails, and takes at least the time that it is given.
inline bool gives_up_on_time(const std::function<bool(steady_clock::duration)>& attempt) {
  constexpr auto limit = 1500us;
  const auto start = steady_clock::now();
  return !attempt(limit) && steady_clock::now() - start >= limit;
}

// A move-only value. Channels take a different path if its move `MayThrow`.
template <bool MayThrow>
struct parcel {
  parcel(census& owner, int value) : shell(owner), content(new tracked(owner, value)) {}
  // NOLINTNEXTLINE(performance-noexcept-move-constructor)
  parcel(parcel&&) noexcept(!MayThrow) = default;
  parcel& operator=(parcel&& other) noexcept {
    content = std::move(other.content);
    return *this;
  }

  // -1 once it has been moved from.
  [[nodiscard]] int value() const { return content != nullptr ? content->value() : -1; }

  tracked shell;  // Counts the objects that have been moved from too.
  std::unique_ptr<tracked> content;
};

}  // namespace weft_test
