// Stopping goroutines to look at them: for collectors, profilers and debuggers.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "weft/detail/support.hpp"

namespace weft {

class goroutine_view;
class world;

namespace detail {

struct goroutine;
struct position;

/// A reference to a function, with its type erased.
template <typename Argument>
class callback {
 public:
  template <typename Function>
  static callback to(const Function& function) {
    return {&function, [](const void* target, Argument argument) {
              (*static_cast<const Function*>(target))(argument);
            }};
  }

  const void* target;
  void (*call)(const void* target, Argument argument);
};

/// Words cross from the runtime in batches, so that the program's function can be inlined.
using word_callback = callback<std::span<void* const>>;

template <typename Visit>
auto for_each_of_batch(Visit& visit) {
  return [&visit](std::span<void* const> words) {
    for (void* word : words) visit(word);
  };
}

enum class scan : std::uint8_t { precise, conservative };

WEFT_API void stop_the_world(callback<world&> inside);
WEFT_API bool suspend(std::uint64_t id, callback<goroutine_view> inside);

}  // namespace detail

/// What a goroutine was doing when it was stopped.
///
///   if (view.state() == weft::goroutine_status::waiting) ++blocked;
enum class goroutine_status : std::uint8_t {
  /// Waiting for a P: new, woken or preempted.
  runnable,
  running,
  /// Blocked in a Weft call.
  waiting,
  /// In a call to foreign code, which goes on running.
  foreign,
};

constexpr const char* name_of(goroutine_status status) noexcept {
  constexpr const char* names[] = {"runnable", "running", "waiting", "in foreign code"};
  return names[static_cast<std::size_t>(status)];
}

/// A stopped goroutine. The view is good only in the callback of the stop that made it, and only
/// for the goroutine or thread that runs that callback.
///
///   weft::suspend(id, [](weft::goroutine_view view) { std::puts(name_of(view.state())); });
class goroutine_view {
 public:
  /// For the runtime.
  goroutine_view(const detail::goroutine& subject, const detail::position* where) noexcept
      : subject_(&subject), where_(where) {}

  [[nodiscard]] WEFT_API std::uint64_t id() const noexcept;
  /// As given to `set_name`; empty if it has none.
  [[nodiscard]] WEFT_API const char* name() const noexcept;
  [[nodiscard]] WEFT_API goroutine_status state() const noexcept;

  /// An address inside the current instruction of each frame, innermost first, without the
  /// runtime's frames. Fills as much of `addresses` as it can, and gives the number of frames.
  /// It does not allocate.
  // NOLINTNEXTLINE(modernize-use-nodiscard)
  WEFT_API std::size_t backtrace(std::span<void*> addresses) const noexcept;

  /// The whole backtrace. It is empty if the goroutine has not begun.
  std::vector<void*> backtrace() const {
    std::vector<void*> addresses(backtrace({}));
    addresses.resize(backtrace(addresses));
    return addresses;
  }

  /// Calls `visit(void* word)` with each non-null word that may be a live pointer in the
  /// goroutine's registers, frames, closure or thread_locals.
  template <typename Visit>
  void for_each_root(Visit&& visit) const {
    report(detail::scan::precise, detail::word_callback::to(detail::for_each_of_batch(visit)));
  }

  /// The same without the maps: every non-null word of those places, as a conservative collector
  /// would see them. For measuring precision, and for finding out whether the maps are at fault.
  template <typename Visit>
  void for_each_word(Visit&& visit) const {
    report(detail::scan::conservative, detail::word_callback::to(detail::for_each_of_batch(visit)));
  }

 private:
  WEFT_API void report(detail::scan kind, detail::word_callback visit) const;

  const detail::goroutine* subject_;
  /// Null unless it is on a thread.
  const detail::position* where_;
};

/// The program, while it is stopped.
///
///   weft::stop_the_world([](weft::world& world) { world.for_each_root(mark); });
class world {
 public:
  world(const world&) = delete;
  world& operator=(const world&) = delete;

  /// Calls `visit(void* word)` with the roots of every goroutine, the caller included, and with
  /// the values in channels and the results that have yet to be collected. A word may point inside
  /// an object, just past it or at nothing, and may come more than once. `visit` must not use a
  /// channel or a task.
  template <typename Visit>
  void for_each_root(Visit&& visit) const {
    report_roots(detail::word_callback::to(detail::for_each_of_batch(visit)));
  }

  /// Calls `visit(goroutine_view)` with every goroutine, the caller included, in no set order.
  template <typename Visit>
  void for_each_goroutine(Visit&& visit) const {
    list_goroutines(
        detail::callback<goroutine_view>::to([&](goroutine_view view) { visit(view); }));
  }

 private:
  friend void detail::stop_the_world(detail::callback<world&> inside);
  world() = default;

  WEFT_API static void report_roots(detail::word_callback visit);
  WEFT_API static void list_goroutines(detail::callback<goroutine_view> visit);
};

/// Calls `inside(world&)` while every other goroutine is stopped at a safe point. Any goroutine or
/// thread may call it; callers take turns.
///
///   weft::stop_the_world([&](weft::world& world) {
///     world.for_each_root([&](void* word) { heap.mark(word); });
///     heap.sweep();
///   });
///
/// Plain threads and foreign code go on running. The callback may call malloc and may throw, but
/// must take no lock that a stopped goroutine can hold. A blocking Weft call in it blocks the
/// thread.
template <typename Inside>
void stop_the_world(Inside&& inside) {
  detail::stop_the_world(detail::callback<world&>::to([&](world& stopped) { inside(stopped); }));
}

/// Calls `inside(goroutine_view)` while that one goroutine is stopped and the others run. False,
/// with no call, if there is no such goroutine. The callback may block, but not stop anything else.
///
///   weft::suspend(worker, [&](weft::goroutine_view view) { profile.add(view.backtrace()); });
template <typename Inside>
bool suspend(std::uint64_t id, Inside&& inside) {
  return detail::suspend(
      id, detail::callback<goroutine_view>::to([&](goroutine_view view) { inside(view); }));
}

/// Writes every goroutine's state and backtrace to a file descriptor, with those that are alike in
/// one group. The world is stopped only while the addresses are collected.
WEFT_API void dump_goroutines(int descriptor = 2);

}  // namespace weft
