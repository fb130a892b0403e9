// Exceptions cross segments and gates, and their bookkeeping travels with the goroutine.
#include <exception>
#include <ostream>
#include <stdexcept>
#include <streambuf>
#include <string_view>
#include <typeinfo>
#include <vector>

#include "foreign.hpp"
#include "support.hpp"

namespace weft_test {
namespace {

// Every frame has a destructor, and every `gate_every`th call goes through foreign code.
[[gnu::noinline]] void throw_from(int frames, int gate_every, census& objects, int& cleanups) {
  const tracked local(objects);
  if (frames == 0) throw failure{5};
  const auto deeper = [&] { throw_from(frames - 1, gate_every, objects, cleanups); };
  if (frames % gate_every == 0) {
    foreign::call_with_cleanup(deeper, cleanups);
  } else {
    deeper();
  }
}

bool unwinds_exactly(int frames, int gate_every) {
  census objects;
  int cleanups = 0;
  const int code = code_thrown_by([&] { throw_from(frames, gate_every, objects, cleanups); });
  return code == 5 && objects.alive.get() == 0 && cleanups == frames / gate_every &&
         std::uncaught_exceptions() == 0;
}

GOROUTINE_TEST(exceptions, cross_many_segments_and_gates) {
  EXPECT_TRUE(unwinds_exactly(3000, 10'000));
  EXPECT_TRUE(unwinds_exactly(1000, 50));
  EXPECT_TRUE(unwinds_exactly(100, 1));
}

GOROUTINE_TEST(exceptions, are_thrown_and_caught_at_any_depth) {
  EXPECT_TRUE(holds_at_every_depth([] { return unwinds_exactly(3, 2) && unwinds_exactly(2, 9); }));
}

GOROUTINE_TEST(exceptions, from_libraries_are_caught_at_any_depth) {
  EXPECT_TRUE(holds_at_every_depth([] {
    try {
      try {
        foreign::throw_error("outer");
      } catch (const std::runtime_error&) {
        try {
          opaque(std::vector<int>().at(opaque(1)));
        } catch (const std::out_of_range&) {
          weft::yield();
        }
        throw;
      }
    } catch (const std::exception& error) {
      return std::string_view(error.what()) == "outer";
    }
  }));
}

GOROUTINE_TEST_ON(exceptions, give_back_the_segments_that_they_leave, 1) {
  const auto before = weft::stats().stack_bytes;
  for (int round = 0; round < 100; ++round) {
    const auto thrower = [] { at_depth(200, [] { throw failure{1}; }); };
    EXPECT_TRUE(round % 2 == 0 ? code_thrown_by(thrower) == 1 : foreign::catches(thrower));
  }
  EXPECT_LT(weft::stats().stack_bytes, before + 200'000);
}

GOROUTINE_TEST(exceptions, callee_saved_registers_are_restored_for_the_handler) {
  EXPECT_TRUE(holds_at_every_depth([] {
    const long first = opaque(1L);
    const long second = opaque(2L);
    const long third = opaque(3L);
    const long fourth = opaque(4L);
    const long fifth = opaque(5L);
    const long sixth = opaque(6L);
    try {
      at_depth(10, [] { foreign::call([] { throw failure{}; }); });
    } catch (const failure&) {
      return opaque(first) == 1 && opaque(second) == 2 && opaque(third) == 3 &&
             opaque(fourth) == 4 && opaque(fifth) == 5 && opaque(sixth) == 6;
    }
    return false;
  }));
}

void step_aside(spin_barrier& barrier) {
  barrier.meet();
  weft::sleep_for(100us);
  barrier.meet();
}

GOROUTINE_TEST(exceptions, a_handler_may_block_and_then_rethrow) {
  EXPECT_TRUE(holds_when_preempted([](int index, spin_barrier& barrier) {
    bool inner_right = false;
    const int outer = code_thrown_by([&] {
      try {
        throw failure{index};
      } catch (...) {
        try {
          throw failure{100 + index};
        } catch (...) {
          step_aside(barrier);
          inner_right = code_thrown_by([] { throw; }) == 100 + index;
        }
        weft::yield();
        throw;
      }
    });
    return inner_right && outer == index && !std::current_exception();
  }));
}

// Calls `body` from a destructor, with `count` exceptions in flight.
void while_unwinding(int count, const std::function<void()>& body) {
  if (count == 0) {
    body();
    return;
  }
  code_thrown_by([&] {
    const on_exit guard([&] { while_unwinding(count - 1, body); });
    throw failure{};
  });
}

GOROUTINE_TEST(exceptions, an_unwinding_destructor_may_block) {
  EXPECT_TRUE(holds_when_preempted([](int index, spin_barrier& barrier) {
    int in_flight = -1;
    while_unwinding(index % 4, [&] {
      step_aside(barrier);
      in_flight = std::uncaught_exceptions();
    });
    return in_flight == index % 4 && std::uncaught_exceptions() == 0;
  }));
}

GOROUTINE_TEST(exceptions, a_new_goroutine_starts_with_none) {
  const auto is_clean = [] { return std::uncaught_exceptions() == 0 && !std::current_exception(); };
  while_unwinding(2, [&] { EXPECT_TRUE(weft::run(is_clean)); });
  try {
    throw failure{};
  } catch (const failure&) {
    EXPECT_TRUE(weft::run(is_clean));
    EXPECT_FALSE(is_clean());
  }
}

GOROUTINE_TEST(exceptions, travel_between_goroutines_and_are_destroyed_once) {
  census objects;
  const weft::chan<std::exception_ptr> errors;
  counter sum;
  crowd(40, [&](int index) {
    try {
      if (index % 2 == 0) throw tracked(objects, index);
      std::rethrow_exception(errors.recv().value_or(nullptr));
    } catch (const tracked& error) {
      index % 2 == 0 ? errors.send(std::current_exception()) : sum.add(error.value());
    }
  });
  EXPECT_EQ(sum.get(), 380);
  EXPECT_EQ(objects.alive.get(), 0);
}

// The C++ runtime calls this destructor, from foreign code, as the handler ends.
GOROUTINE_TEST(exceptions, the_destructor_of_an_exception_may_block) {
  EXPECT_TRUE(holds_when_preempted([](int, spin_barrier& barrier) {
    bool destroyed = false;
    try {
      throw std::shared_ptr<void>(nullptr, [&](void*) {
        step_aside(barrier);
        destroyed = true;
      });
    } catch (...) {
      if (destroyed) return false;
    }
    return destroyed;
  }));
}

GOROUTINE_TEST(exceptions, foreign_code_may_catch_them) {
  struct throwing_buffer : std::streambuf {
   protected:
    int overflow(int /*character*/) override {
      at_depth(20, [] { throw failure{}; });
      return 0;
    }
  };
  const auto stream_goes_bad = [] {
    throwing_buffer buffer;
    std::ostream stream(&buffer);
    stream << 42;
    return stream.bad() && std::uncaught_exceptions() == 0;
  };
  EXPECT_TRUE(holds_at_every_depth(stream_goes_bad));
  EXPECT_TRUE(holds_when_preempted([&](int, spin_barrier& barrier) {
    const bool caught = stream_goes_bad();
    barrier.meet();
    return caught && unwinds_exactly(100, 30);
  }));
}

GOROUTINE_TEST(exceptions, leave_no_thread_tied_to_the_goroutine) {
  const weft::chan<int> finish;
  counter unwound;
  weft::wait_group group;
  for (int index = 0; index < 10; ++index) {
    group.go([&] {
      unwound.add_if(unwinds_exactly(10, 3) && foreign::catches([] { throw failure{}; }));
      finish.recv();
    });
  }
  EXPECT_TRUE(eventually([&] { return unwound.get() == 10 && weft::stats().held_threads == 0; }));
  finish.close();
  group.wait();
}

}  // namespace
}  // namespace weft_test
