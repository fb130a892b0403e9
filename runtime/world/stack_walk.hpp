// Walking the stack of a goroutine that stands still. A walk takes no lock and does not allocate.
#pragma once

#include <array>
#include <cstdint>

#include "stack/position.hpp"
#include "stack/segment.hpp"
#include "weft/abi/frame_rules.hpp"
#include "weft/abi/pointer_table.hpp"

namespace weft::detail {

enum class code_kind : std::uint8_t { foreign, managed, runtime, assembly };

/// What the tables say about one instruction.
struct code_place {
  /// Inside the instruction.
  std::uintptr_t address = 0;
  std::uintptr_t function = 0;
  code_kind kind = code_kind::foreign;
  /// Whether `pointers` means anything here.
  bool has_map = false;
  std::uint64_t flags = 0;
  abi::frame_rules rules;
  abi::pointer_map pointers;
};

/// A million goroutines are parked in a few dozen places, and decoding one takes far longer than
/// stepping over its frame. A cache has one user at a time. Zeroed memory is an empty one.
class place_cache {
 public:
  /// False if the address has no unwind table.
  bool find(std::uintptr_t address, bool interrupted, code_place& place);
  /// Call whenever a module may have been unloaded.
  void clear() { ++generation_; }

 private:
  struct entry {
    std::uint64_t generation = 0;
    bool interrupted = false;
    code_place place;
  };
  std::array<entry, 256> entries_{};
  std::uint64_t generation_ = 0;
};

/// Visits frames from the innermost out, across segments, checkpoints and callbacks.
///
///   for (stack_walk walk(where); walk.next();) use(walk.frame());
class stack_walk {
 public:
  explicit stack_walk(const position& where, place_cache* cache = nullptr);

  /// False at the bottom of the stack, or if the walk is lost.
  bool next();
  /// It has met code without an unwind table, or frames that a longjmp has abandoned. The frame is
  /// then the first that it could make nothing of.
  [[nodiscard]] bool is_lost() const { return lost_; }

  [[nodiscard]] const cpu_frame& frame() const { return frame_; }
  [[nodiscard]] const code_place& place() const { return place_; }
  /// The caller's stack pointer.
  [[nodiscard]] std::uintptr_t top() const { return top_; }

  /// The latest segment that the walk has not left behind, and the one with the frame's top. They
  /// differ in a growth frame, and after an alloca that did not fit.
  [[nodiscard]] const segment& stack() const { return *stack_; }
  [[nodiscard]] const segment& home() const { return *home_; }
  /// The part of the system stack that it has not left behind begins here.
  [[nodiscard]] std::uintptr_t system_begin() const { return system_begin_; }

  [[nodiscard]] bool is_on_system_stack(std::uintptr_t address) const {
    return address <= system_end_;
  }
  /// Whether a word is on the same stack as the frame's top.
  [[nodiscard]] bool is_near_top(std::uintptr_t address) const;

 private:
  bool enter_frame();
  bool leave_frame();
  bool enter_gate(std::uintptr_t record);
  [[nodiscard]] const segment* segment_with(std::uintptr_t address) const;

  cpu_frame frame_;
  code_place place_;
  std::uintptr_t top_ = 0;
  const segment* stack_;
  const segment* home_;
  std::uintptr_t system_begin_;
  std::uintptr_t system_end_;
  place_cache* cache_;
  bool lost_;
};

/// An address in the outermost nosplit or nopreempt function, or else in the innermost managed
/// one. Zero if there is none. Safe in a signal handler.
std::uintptr_t find_culprit(const position& where);

}  // namespace weft::detail
