// The fixture, the watchdog that names a hung test, and the helpers of support.hpp.
#include "support.hpp"

#include <array>
#include <cstdlib>
#include <future>
#include <iostream>
#include <string>
#include <string_view>
#include <thread>

namespace weft_test {
namespace {

constexpr auto patience = 30s;
constexpr auto hang_limit = 2 * patience;
constexpr auto test_slice = 200us;
constexpr int default_max_threads = 10'000;

bool debug_setting_has(std::string_view text) {
  const char* settings = std::getenv("WEFT_DEBUG");
  return settings != nullptr && std::string_view(settings).find(text) != std::string_view::npos;
}

// Ends the process, naming the current test, unless it is destroyed in time.
class watchdog {
 public:
  watchdog() : thread_(watch, finished_.get_future()) {}
  watchdog(const watchdog&) = delete;
  watchdog& operator=(const watchdog&) = delete;
  ~watchdog() { finished_.set_value(); }

 private:
  static void watch(const std::future<void>& finished) {
    if (finished.wait_for(hang_limit) == std::future_status::ready) return;
    const testing::TestInfo& test = *testing::UnitTest::GetInstance()->current_test_info();
    std::cout << "[   HUNG   ] " << test.test_suite_name() << '.' << test.name() << '\n'
              << std::flush;
    std::abort();
  }

  std::promise<void> finished_;
  std::jthread thread_;
};

class fixture : public testing::Test {
 public:
  fixture(host where, int procs, void (*body)()) : where_(where), procs_(procs), body_(body) {}

 private:
  void TestBody() override {
    const watchdog guard;
    weft::set_max_threads(default_max_threads);
    weft::set_max_procs(procs_);
    if (!under_stress() && !debug_setting_has("slice=")) weft::set_time_slice(test_slice);
    if (where_ == host::goroutine) {
      weft::run(body_);
    } else {
      body_();
    }
    EXPECT_TRUE(eventually([] { return weft::num_goroutines() == 0; }))
        << weft::num_goroutines() << " goroutines outlived the test";
  }

  host where_;
  int procs_;
  void (*body_)();
};

// Each frame holds a word that a stray write from below would change. The last one is padded.
template <std::size_t Padding>
[[gnu::noinline]] bool descend(int frames, const std::function<bool()>& body) {
  std::array<std::uint64_t, 1 + (Padding / 8)> canary{};
  canary.back() = ~static_cast<std::uint64_t>(frames);
  opaque(&canary);
  const bool held = frames == 0 ? body() : descend<0>(frames - 1, body);
  return opaque(&canary)->back() == ~static_cast<std::uint64_t>(frames) && held;
}

testing::AssertionResult verdict(long wrong, int total) {
  if (wrong == 0) return testing::AssertionSuccess();
  return testing::AssertionFailure() << "wrong in " << wrong << " of " << total << " goroutines";
}

}  // namespace

bool register_test(const char* suite, const char* name, host where,
                   std::initializer_list<int> procs, void (*body)(), const char* file, int line) {
  for (const int count : procs) {
    const std::string full_name = std::string(name) + "/" + std::to_string(count) + "P";
    testing::RegisterTest(suite, full_name.c_str(), nullptr, nullptr, file, line,
                          [=] { return new fixture(where, count, body); });
  }
  return true;
}

bool under_stress() { return debug_setting_has("stress=1"); }

int scaled(int size) { return under_stress() || sanitized ? size / 20 : size; }

bool eventually(const std::function<bool()>& condition) {
  const auto deadline = steady_clock::now() + patience;
  while (!condition()) {
    if (steady_clock::now() > deadline) return false;
    weft::sleep_for(200us);
  }
  return true;
}

void peak::record(long value) {
  long seen = highest_;
  while (seen < value && !highest_.compare_exchange_weak(seen, value)) {
  }
}

void crowd(int count, const std::function<void(int)>& body) {
  weft::wait_group group;
  for (int index = 0; index < count; ++index) group.go([&body, index] { body(index); });
  group.wait();
}

testing::AssertionResult holds_when_preempted(const std::function<bool(int, spin_barrier&)>& body) {
  const int count = weft::max_procs() + 3;
  spin_barrier barrier(count);
  counter wrong;
  crowd(count, [&](int index) { wrong.add_if(!body(index, barrier)); });
  return verdict(wrong.get(), count);
}

testing::AssertionResult holds_at_every_depth(const std::function<bool()>& body) {
  constexpr std::array descents{descend<0>, descend<16>, descend<32>, descend<48>, descend<64>};
  const int depths = under_stress() ? 24 : 128;
  counter wrong;
  for (const auto descent : descents) {
    crowd(depths, [&](int frames) { wrong.add_if(!descent(frames, body)); });
  }
  return verdict(wrong.get(), depths * static_cast<int>(descents.size()));
}

void at_depth(int frames, const std::function<void()>& body) {
  const bool intact = descend<0>(frames, [&] {
    body();
    return true;
  });
  if (!intact) ADD_FAILURE() << "a frame was overwritten";
}

void go_until_blocked(weft::wait_group& group, const std::function<void()>& body) {
  counter started;
  group.go([&started, body] {
    const weft::no_preempt until_blocked;
    started.add(1);
    body();
  });
  while (started.get() == 0) weft::yield();
}

rival::rival() {
  finished_.go([this] {
    while (stop_.get() == 0) steps_.add(1);
  });
}

rival::~rival() {
  stop_.add(1);
  finished_.wait();
}

int code_thrown_by(const std::function<void()>& body) {
  try {
    body();
  } catch (const failure& thrown) {
    return thrown.code;
  }
  return -1;
}

}  // namespace weft_test
