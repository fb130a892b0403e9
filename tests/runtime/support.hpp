// What every runtime test shares: how a case is declared, and ways to force a rare schedule.
//
// A GoogleTest assertion calls foreign code, which ties a goroutine to its thread until it next
// blocks. Tests of user-space switching therefore count mistakes and assert afterwards.
#pragma once

#include <gtest/gtest.h>

#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <initializer_list>
#include <weft/weft.hpp>

#define DECLARE_TEST(where, suite, name, ...)                                                      \
  void suite##_##name();                                                                           \
  const bool suite##_##name##_registered = ::weft_test::register_test(                             \
      #suite, #name, ::weft_test::host::where, {__VA_ARGS__}, suite##_##name, __FILE__, __LINE__); \
  void suite##_##name()

// The body runs as a goroutine, once for each listed number of Ps.
#define GOROUTINE_TEST_ON(suite, name, ...) DECLARE_TEST(goroutine, suite, name, __VA_ARGS__)
#define GOROUTINE_TEST(suite, name) GOROUTINE_TEST_ON(suite, name, 1, 2, 8)

// The body runs on the main thread.
#define THREAD_TEST_ON(suite, name, ...) DECLARE_TEST(plain_thread, suite, name, __VA_ARGS__)
#define THREAD_TEST(suite, name) THREAD_TEST_ON(suite, name, 1, 2, 8)

namespace weft_test {

using namespace std::chrono_literals;
using std::chrono::steady_clock;

enum class host : std::uint8_t { goroutine, plain_thread };

bool register_test(const char* suite, const char* name, host where,
                   std::initializer_list<int> procs, void (*body)(), const char* file, int line);

// Whether WEFT_DEBUG asks for stress mode, where everything is much slower.
bool under_stress();

#if __has_feature(address_sanitizer) || __has_feature(thread_sanitizer)
constexpr bool sanitized = true;
#else
constexpr bool sanitized = false;
#endif

// `size`, or a twentieth of it under stress or a sanitizer.
int scaled(int size);

// Polls, sleeping in between, and gives up only after a time that means a hang.
bool eventually(const std::function<bool()>& condition);

// An atomic integer whose operations are not calls, even at -O0.
class counter {
 public:
  [[gnu::always_inline]] long next() { return __atomic_fetch_add(&value_, 1, __ATOMIC_SEQ_CST); }
  [[gnu::always_inline]] void add(long amount) {
    __atomic_fetch_add(&value_, amount, __ATOMIC_SEQ_CST);
  }
  [[gnu::always_inline]] void add_if(bool condition) {
    if (condition) add(1);
  }
  [[nodiscard, gnu::always_inline]] long get() const {
    return __atomic_load_n(&value_, __ATOMIC_SEQ_CST);
  }
  [[gnu::always_inline]] void spin_until(long target) const {
    while (get() < target) {
    }
  }

 private:
  long value_ = 0;
};

// The highest of the values that it was shown.
class peak {
 public:
  void record(long value);
  [[nodiscard]] long get() const { return highest_; }

 private:
  std::atomic<long> highest_ = 0;
};

// A reusable barrier that waits in a call-free loop. With more parties than Ps, it opens only if
// some of them are preempted by a signal.
class spin_barrier {
 public:
  explicit spin_barrier(int parties) : parties_(parties) {}
  [[gnu::always_inline]] long arrive() { return ((arrivals_.next() / parties_) + 1) * parties_; }
  [[nodiscard, gnu::always_inline]] bool is_open(long ticket) const {
    return arrivals_.get() >= ticket;
  }
  [[gnu::always_inline]] void meet() { arrivals_.spin_until(arrive()); }

 private:
  long parties_;
  counter arrivals_;
};

// Spins without a call. The default lasts a few milliseconds, which is many of the tests' slices.
[[gnu::always_inline]] inline void compute(std::uint64_t cycles = 8'000'000) {
  const std::uint64_t start = __builtin_ia32_rdtsc();
  while (__builtin_ia32_rdtsc() - start < cycles) {
  }
}

// Hides a value from the optimiser.
template <class Value>
[[gnu::always_inline]] inline Value opaque(Value value) {
  asm volatile("" : "+r"(value) : : "memory");
  return value;
}

template <class Value>
bool is_aligned(const Value* address, std::size_t alignment = alignof(Value)) {
  return reinterpret_cast<std::uintptr_t>(opaque(address)) % alignment == 0;
}

// Runs body(0) to body(count - 1), each as a goroutine, and waits for them.
void crowd(int count, const std::function<void(int)>& body);

// Runs more goroutines than there are Ps, with a barrier for all. Each must return true.
testing::AssertionResult holds_when_preempted(const std::function<bool(int, spin_barrier&)>& body);

// Calls `body` in fresh goroutines at every 16-byte depth over the first few stack segments, so
// that each of its frames meets a segment's edge. It must return true and harm no frame above it.
testing::AssertionResult holds_at_every_depth(const std::function<bool()>& body);

// Calls `body` below `frames` frames.
void at_depth(int frames, const std::function<void()>& body);

// Starts `body` in `group` and returns once it has blocked. Needs a single P.
void go_until_blocked(weft::wait_group& group, const std::function<void()>& body);

// A goroutine that spins for as long as this object lives. On a single P, its steps show whether
// the observer has been off the P.
class rival {
 public:
  rival();
  rival(const rival&) = delete;
  rival& operator=(const rival&) = delete;
  ~rival();

  [[nodiscard, gnu::always_inline]] long steps() const { return steps_.get(); }

  // Spins without a call until the rival has run.
  [[gnu::always_inline]] void await_step() const { steps_.spin_until(steps() + 1); }

  [[nodiscard, gnu::always_inline]] bool ran_while_computing() const {
    const long before = steps();
    compute();
    return steps() != before;
  }

 private:
  counter steps_;
  counter stop_;
  weft::wait_group finished_;
};

struct census {
  counter alive;
  counter copies;
  counter relocated;  // Objects whose bytes were moved behind their back.
};

// A value that reports its life to a census.
class tracked {
 public:
  explicit tracked(census& owner, int value = 0) : owner_(&owner), value_(value) {
    owner_->alive.add(1);
  }
  tracked(const tracked& other) : tracked(*other.owner_, other.value_) { owner_->copies.add(1); }
  tracked(tracked&& other) noexcept : tracked(*other.owner_, other.value_) { other.value_ = -1; }
  tracked& operator=(const tracked&) = delete;
  ~tracked() {
    owner_->relocated.add_if(self_ != this);
    owner_->alive.add(-1);
  }
  [[nodiscard]] int value() const { return value_; }

 private:
  census* owner_;
  int value_;
  const tracked* self_ = this;
};

// Calls a function as it goes out of scope.
template <class Action>
class on_exit {
 public:
  explicit on_exit(Action action) : action_(std::move(action)) {}
  on_exit(const on_exit&) = delete;
  on_exit& operator=(const on_exit&) = delete;
  ~on_exit() { action_(); }

 private:
  Action action_;
};

// What the tests throw.
struct failure {
  int code = 0;
};

// The code of the failure that `body` throws, or -1.
int code_thrown_by(const std::function<void()>& body);

}  // namespace weft_test
