#include "fiber_setup.hpp"

#include <cstddef>
#include <cstdlib>
#include <iostream>
#include <latch>
#include <new>
#include <string_view>
#include <thread>

#include <boost/fiber/algo/shared_work.hpp>
#include <boost/fiber/algo/work_stealing.hpp>
#include <boost/fiber/future.hpp>
#include <boost/fiber/operations.hpp>

namespace bench {
namespace {

namespace fibers = boost::fibers;

// Smaller stacks overflow: Boost's spinlock has a frame of 5 KB, which it seldom touches, and lazy
// binding in libstdc++ can add 3 KB. There are no guard pages.
constexpr std::size_t stack_size = 10 * 1024;

/// The top of the first free stack. Each holds the link to the next in its highest word.
thread_local void* free_stacks = nullptr;

void*& next_free(void* top) { return static_cast<void**>(top)[-1]; }

void add_free_stacks() {
  constexpr std::size_t page = 4096;
  constexpr std::size_t stride = 3 * page;
  constexpr std::size_t count = 64;
  auto* const block = static_cast<std::byte*>(operator new(count * stride, std::align_val_t{page}));
  for (std::size_t i = 1; i <= count; ++i) {
    void* const top = block + i * stride - i % 8 * 256;  // Staggered, to use more of the cache.
    next_free(top) = std::exchange(free_stacks, top);
  }
}

/// Whether `variable` asks for `other` rather than `usual`.
bool chooses(const char* variable, std::string_view usual, std::string_view other) {
  const std::string_view value = setting(variable);
  if (!value.empty() && value != usual && value != other) {
    std::cerr << variable << " must be " << usual << " or " << other << '\n';
    std::_Exit(2);
  }
  return value == other;
}

// Idle threads spin. Nothing wakes a suspended one when there is work to take, so asking them to
// suspend would leave all the work on one thread.
void join_scheduler(unsigned threads) {
  if (chooses("FIBER_SCHEDULER", "work_stealing", "shared_work")) {
    fibers::use_scheduling_algorithm<fibers::algo::shared_work>();
  } else {
    fibers::use_scheduling_algorithm<fibers::algo::work_stealing>(threads);
  }
}

}  // namespace

boost::context::stack_context per_thread_stacks::allocate() {
  if (free_stacks == nullptr) add_free_stacks();
  boost::context::stack_context stack;
  stack.size = stack_size;
  stack.sp = std::exchange(free_stacks, next_free(free_stacks));
  return stack;
}

void per_thread_stacks::deallocate(boost::context::stack_context& stack) noexcept {
  next_free(stack.sp) = std::exchange(free_stacks, stack.sp);
}

result run_on_fiber_threads(job body) {
  const unsigned threads = processor_count("FIBER_THREADS");
  if (chooses("FIBER_LAUNCH", "dispatch", "post")) launch_policy = fibers::launch::post;
  if (threads > 1) {
    static std::latch ready(threads);
    for (unsigned i = 1; i < threads; ++i) {
      std::thread([threads] {
        join_scheduler(threads);
        ready.count_down();
        fibers::promise<void> never;
        never.get_future().wait();
      }).detach();
    }
    join_scheduler(threads);
    ready.arrive_and_wait();
  }
  // Unlike a thread's main fiber, a new one may change threads.
  result outcome{};
  fibers::fiber([&] { outcome = body(); }).join();
  return outcome;
}

}  // namespace bench
