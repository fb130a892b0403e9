// Boost.Fiber leaves scheduling to its user. No one choice is best for every workload, so the
// settings come from the environment, and run.py tries them and keeps the best.
//
//   FIBER_THREADS    a count; the default is one for each CPU
//   FIBER_SCHEDULER  on several threads: work_stealing (the default) or shared_work
//   FIBER_LAUNCH     dispatch (the default) runs a new fiber at once; post queues it
#pragma once

#include <memory>
#include <utility>

#include <boost/context/stack_context.hpp>
#include <boost/fiber/fiber.hpp>
#include <boost/fiber/policy.hpp>

#include "harness.hpp"

namespace bench {

/// A pool of small fixed-size stacks for each thread. Boost's pooled_fixedsize_stack is no faster,
/// is not thread-safe, and touches two pages of each stack where this touches one.
struct per_thread_stacks {
  static boost::context::stack_context allocate();
  static void deallocate(boost::context::stack_context& stack) noexcept;
};

/// Written by `run_on_fiber_threads` before there are any fibers.
inline boost::fibers::launch launch_policy = boost::fibers::launch::dispatch;

/// Runs `body` in a fiber, and waits. The other threads run until the process ends.
result run_on_fiber_threads(job body);

template <typename Body>
void start_fiber(Body body) {
  boost::fibers::fiber(launch_policy, std::allocator_arg, per_thread_stacks{}, std::move(body))
      .detach();
}

}  // namespace bench
