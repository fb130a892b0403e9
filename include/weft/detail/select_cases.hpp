// The cases of a select.
//
// A case is a small value that only describes itself, so that it can be passed around. For the
// length of one select it is `armed`: that object stays put, adds the case's operations to the
// plan, and is told afterwards whether it was chosen.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <ranges>
#include <stop_token>
#include <utility>

#include "weft/chan.hpp"

namespace weft::detail {

/// A value that a case sends, and where the runtime is to find it.
struct offer {
  const void* value;
  void* element;
  offer* earlier;
};

struct select_plan {
  select_operation* operations;
  std::size_t count = 0;
  select_limits limits{};
  /// The case that is being added.
  std::uint32_t current_case = 0;
  /// The cases that set each of the limits.
  std::uint32_t deadline_case = 0;
  std::uint32_t timeout_case = 0;
  std::uint32_t default_case = 0;
  offer* offers = nullptr;

  select_operation* add(select_operation::kind action, void* target, void* data) {
    select_operation& added = operations[count++];
    added.target = target;
    added.action = action;
    added.case_index = current_case;
    added.place.data = data;
    return &added;
  }
};

struct do_nothing {
  void operator()(auto&&... /*unused*/) const {}
};

/// What most cases are: one operation at most, and nothing to undo.
struct simple_case {
  static constexpr bool has_fixed_size = true;
  static constexpr std::size_t size() { return 1; }
};

struct simple_armed_case {
  void not_chosen() {}
  static bool is_stopped() { return false; }
};

template <typename T, typename Handler>
struct receive_case : simple_case {
  channel_core* source;
  Handler handler;

  struct armed : simple_armed_case {
    armed(receive_case& what) : described(what) {}
    void add_to(select_plan& plan) {
      plan.add(select_operation::kind::receive, described.source, element.address());
    }
    void chosen(selection result) { std::invoke(described.handler, element.take(result.status)); }

    receive_case& described;
    incoming<T> element;
  };
};

template <typename T, typename Channels, typename Handler>
struct receive_any_case {
  static constexpr bool has_fixed_size = false;
  std::size_t size() const { return std::ranges::size(sources); }

  Channels sources;
  Handler handler;

  struct armed : simple_armed_case {
    armed(receive_any_case& what) : described(what) {}
    void add_to(select_plan& plan) {
      first = plan.operations + plan.count;
      // Only one of them can deliver, so they share the room.
      for (const chan<T>& source : described.sources) {
        plan.add(select_operation::kind::receive, core_of(source), element.address());
      }
    }
    void chosen(selection result) {
      std::invoke(described.handler, static_cast<std::size_t>(result.chosen - first),
                  element.take(result.status));
    }

    receive_any_case& described;
    const select_operation* first = nullptr;
    incoming<T> element;
  };
};

/// `Value` is `T&` to send the caller's own object, or `T` to send one that the case holds.
template <typename T, typename Value, typename Handler>
struct send_case : simple_case {
  channel_core* destination;
  Value value;
  Handler handler;

  struct armed {
    armed(send_case& what) : described(what) {}
    static bool is_stopped() { return false; }
    void add_to(select_plan& plan) {
      plan.add(select_operation::kind::send, described.destination, prepare(plan));
    }
    void not_chosen() {
      if (element) element->take_back();
    }
    void chosen(selection result) {
      if (result.status == wait_status::closed) {
        not_chosen();
        raise(channel_closed());
      }
      std::invoke(described.handler);
    }

    void* prepare(select_plan& plan) {
      if constexpr (boxed<T>) {
        // Boxing moves the value, so the cases that send the same one share a box.
        for (const offer* each = plan.offers; each != nullptr; each = each->earlier) {
          if (each->value == std::addressof(described.value)) return each->element;
        }
        offered = {std::addressof(described.value), element.emplace(described.value).address(),
                   std::exchange(plan.offers, &offered)};
        return offered.element;
      } else {
        return element.emplace(described.value).address();
      }
    }

    send_case& described;
    std::optional<outgoing<T>> element;
    offer offered;
  };
};

/// Sends an rvalue of another type, which is converted only if the case is chosen.
template <typename T, typename Source, typename Handler>
struct converting_send_case : simple_case {
  channel_core* destination;
  Source& source;
  Handler handler;

  struct armed : simple_armed_case {
    armed(converting_send_case& what)
        : described(what), how{convert, std::addressof(what.source), sizeof(Source)} {}
    void add_to(select_plan& plan) {
      plan.add(select_operation::kind::send, described.destination, how.as_element());
    }
    void chosen(selection result) {
      if (result.status == wait_status::closed) raise(channel_closed());
      std::invoke(described.handler);
    }

    static void convert(void* element, void* source) noexcept {
      ::new (element) T(std::move(*static_cast<Source*>(source)));
    }

    converting_send_case& described;
    conversion how;
  };
};

enum class limit_kind : std::uint8_t { timeout, deadline, no_wait };

template <limit_kind Kind, typename Handler>
struct limit_case : simple_case {
  std::int64_t nanoseconds;
  Handler handler;

  struct armed : simple_armed_case {
    armed(limit_case& what) : described(what) {}
    void add_to(select_plan& plan) {
      if (Kind == limit_kind::no_wait && plan.limits.block) {
        plan.limits.block = false;
        plan.default_case = plan.current_case;
      } else if (Kind == limit_kind::timeout && described.nanoseconds < plan.limits.timeout) {
        plan.limits.timeout = described.nanoseconds;
        plan.timeout_case = plan.current_case;
      } else if (Kind == limit_kind::deadline && described.nanoseconds < plan.limits.deadline) {
        plan.limits.deadline = described.nanoseconds;
        plan.deadline_case = plan.current_case;
      }
    }
    void chosen(selection /*result*/) { std::invoke(described.handler); }

    limit_case& described;
  };
};

/// A latch that is set when a stop is requested.
class stop_latch {
 public:
  explicit stop_latch(const std::stop_token& token) : callback_(token, setter{&latch_}) {}
  latch* get() { return &latch_; }

 private:
  struct setter {
    latch* target;
    void operator()() const noexcept { set_latch(*target, wait_status::cancelled); }
  };

  latch latch_;
  std::stop_callback<setter> callback_;
};

template <typename Handler>
struct stop_case : simple_case {
  std::stop_token token;
  Handler handler;

  struct armed {
    armed(stop_case& what) : described(what), stopped(what.token) {}
    void not_chosen() {}
    void add_to(select_plan& plan) {
      plan.add(select_operation::kind::wait_for_latch, stopped.get(), nullptr);
    }
    bool is_stopped() const { return described.token.stop_requested(); }
    void chosen(selection /*result*/) { std::invoke(described.handler); }

    stop_case& described;
    stop_latch stopped;
  };
};

template <typename Case>
struct conditional_case {
  static constexpr bool has_fixed_size = Case::has_fixed_size;
  std::size_t size() const { return inner.size(); }

  bool enabled;
  Case inner;

  struct armed {
    armed(conditional_case& what) {
      if (what.enabled) inner.emplace(what.inner);
    }
    void add_to(select_plan& plan) {
      if (inner) inner->add_to(plan);
    }
    void not_chosen() {
      if (inner) inner->not_chosen();
    }
    bool is_stopped() const { return inner && inner->is_stopped(); }
    void chosen(selection result) { inner->chosen(result); }

    std::optional<typename Case::armed> inner;
  };
};

/// Runs a select over armed cases, with room for their operations.
template <typename... Armed>
std::size_t run_select(select_operation* room, Armed&&... cases) {
  select_plan plan{room};
  ((cases.add_to(plan), ++plan.current_case), ...);
  if (plan.limits.timeout != no_deadline && plan.limits.deadline != no_deadline &&
      steady_time_after(plan.limits.timeout) >= plan.limits.deadline) {
    plan.limits.timeout = no_deadline;
  }
  const selection result = select_one(room, plan.count, plan.limits);

  std::size_t chosen = sizeof...(Armed);
  if (result.chosen != nullptr) {
    chosen = result.chosen->case_index;
  } else if (!plan.limits.block) {
    chosen = plan.default_case;
  } else if (result.status == wait_status::would_block) {
    chosen = plan.limits.timeout != no_deadline ? plan.timeout_case : plan.deadline_case;
  } else {
    // A select that asks to hear of a scope's end is not interrupted by it.
    cancellation& scope = *current_cancellation();
    scope.catch_up(scope);
    [[maybe_unused]] std::size_t index = 0;
    ((chosen = cases.is_stopped() ? index : chosen, ++index), ...);
  }

  const auto give_back_others = [&] {
    [[maybe_unused]] std::size_t index = 0;
    ((index++ != chosen ? cases.not_chosen() : void()), ...);
  };
  const auto run_handler = [&] {
    [[maybe_unused]] std::size_t index = 0;
    ((index++ == chosen ? cases.chosen(result) : void()), ...);
  };
#if __cpp_exceptions
  try {
    give_back_others();
  } catch (...) {
    // What has been received must not be lost.
    run_handler();
    throw;
  }
#else
  give_back_others();
#endif
  if (chosen == sizeof...(Armed)) raise_interruption(result.status);
  run_handler();
  return chosen;
}

}  // namespace weft::detail
