// Random nestings of what the other tests try one at a time. --gtest_random_seed picks another set.
#include <alloca.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csetjmp>
#include <cstring>
#include <exception>
#include <mutex>
#include <random>

#include "foreign.hpp"
#include "support.hpp"

namespace weft_test {
namespace {

thread_local unsigned own_mark = 0;

class wanderer {
 public:
  wanderer(unsigned seed, counter& mistakes) : random_(seed), mistakes_(&mistakes) {}

  // Wraps a random context around two smaller walks, and checks that nothing has changed after it.
  void walk(int levels) {
    const unsigned outer_mark = own_mark;
    const unsigned mark = own_mark = random_();
    const std::uint64_t id = weft::goroutine_id();
    const int in_flight = std::uncaught_exceptions();
    if (levels == 0) {
      errno = static_cast<int>(mark);
      pause();
      expect(errno == static_cast<int>(mark));
    } else {
      wrap([&] {
        walk(levels - 1);
        walk(levels - 1);
      });
    }
    expect(own_mark == mark && weft::goroutine_id() == id &&
           std::uncaught_exceptions() == in_flight);
    own_mark = outer_mark;
  }

 private:
  using action = std::function<void()>;

  void expect(bool condition) { mistakes_->add_if(!condition); }
  int below(int limit) { return static_cast<int>(random_() % limit); }

  void pause() {
    switch (below(8)) {
      case 0:
        weft::yield();
        break;
      case 1:
        weft::sleep_for(below(100) * 1us);
        break;
      case 2:
        expect(usleep(below(100)) == 0);
        break;
      case 3:
        expect(foreign::use_huge_frame(3) == 3);
        break;
      case 4:
        weft::run([this] { wanderer(random_(), *mistakes_).walk(1); });
        break;
      default:
        compute(below(100'000));
    }
  }

  void wrap(const action& inner) {
    switch (below(10)) {
      case 0:
        foreign::call(inner);
        break;
      case 1:
        on_one_thread<weft::thread_pin>(inner);
        break;
      case 2:
        on_one_thread<std::scoped_lock<std::recursive_mutex>>(inner, mutex_);
        break;
      case 3:
        shielded(inner);
        break;
      case 4:
        below_a_dynamic_block(inner);
        break;
      case 5:
        in_a_handler(inner);
        break;
      case 6:
        while_unwinding(inner);
        break;
      case 7:
        before_a_jump(inner);
        break;
      default:
        at_depth(below(60), inner);
    }
  }

  template <class Guard, class... Arguments>
  void on_one_thread(const action& inner, Arguments&... arguments) {
    const Guard guard{arguments...};
    const pid_t thread = gettid();
    inner();
    expect(gettid() == thread);
  }

  WEFT_NOPREEMPT static void shielded(const action& inner) { inner(); }

  [[gnu::noinline]] void below_a_dynamic_block(const action& inner) {
    const int size = 1 + below(5000);
    auto* const block = static_cast<char*>(alloca(size));
    std::memset(block, size, size);
    inner();
    expect(opaque(block)[0] == static_cast<char>(size) && block[size - 1] == block[0]);
  }

  void in_a_handler(const action& inner) {
    const int code = below(1000);
    try {
      foreign::call([&] { throw failure{code}; });
    } catch (const failure&) {
      inner();
      expect(code_thrown_by([] { throw; }) == code);
    }
  }

  void while_unwinding(const action& inner) {
    expect(foreign::catches([&] {
      const on_exit guard(inner);
      at_depth(below(20), [] { throw failure{}; });
    }));
  }

  void before_a_jump(const action& inner) {
    std::jmp_buf target;
    const action jump = [&] {
      inner();
      foreign::jump_to(target);
    };
    const action through_a_gate = [&] { foreign::call(jump); };
    const action through_a_shield = [&] { shielded(jump); };
    const std::array routes{&jump, &through_a_gate, &through_a_shield};
    const action& route = *routes[below(routes.size())];
    if (below(2) == 0) {
      expect(foreign::protected_call(target, route));
    } else if (setjmp(target) == 0) {
      route();
    }
  }

  std::minstd_rand random_;
  std::recursive_mutex mutex_;
  counter* mistakes_;
};

// At the barrier, a shield that was left up would hang.
GOROUTINE_TEST(mixture, nothing_leaks_from_one_context_to_another) {
  const unsigned seed = GTEST_FLAG_GET(random_seed);
  counter mistakes;
  EXPECT_TRUE(holds_when_preempted([&](int index, spin_barrier& barrier) {
    wanderer walker(1 + (seed * 100) + index, mistakes);
    for (int round = 0; round < 8; ++round) walker.walk(5);
    barrier.meet();
    return mistakes.get() == 0;
  }));
}

GOROUTINE_TEST_ON(mixture, survives_resizing, 2) {
  const unsigned seed = GTEST_FLAG_GET(random_seed);
  constexpr int walkers = 12;
  counter mistakes;
  counter finished;
  crowd(walkers + 1, [&](int index) {
    if (index < walkers) {
      wanderer walker(50 + (seed * 100) + index, mistakes);
      for (int round = 0; round < 8; ++round) walker.walk(5);
      finished.add(1);
      return;
    }
    for (int round = 0; finished.get() < walkers; ++round) {
      weft::set_max_procs(1 + (round * 3 % 7));
      weft::sleep_for(1ms);
    }
  });
  EXPECT_EQ(mistakes.get(), 0);
}

}  // namespace
}  // namespace weft_test
