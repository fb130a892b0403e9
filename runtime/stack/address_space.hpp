// Where the runtime's memory lies.
//
// Every system stack is below one boundary, and every segment is above it. Two things follow.
// Managed code on a system stack fails its stack check, which is how callbacks are noticed at no
// cost to the gate. And a longjmp, which always runs on the system stack, always jumps upwards, as
// a fortified one insists.
#pragma once

#include <cstddef>
#include <cstdint>

namespace weft::detail {

inline constexpr std::size_t page_size = 4096;

constexpr std::uintptr_t round_up(std::uintptr_t value, std::size_t alignment) {
  return (value + alignment - 1) & ~(alignment - 1);
}

/// Maps zeroed memory above the boundary; null if the kernel refuses. Safe in a signal handler.
void* map_memory(std::size_t size, std::size_t alignment = page_size);
void unmap_memory(void* memory, std::size_t size);
void advise_memory(void* memory, std::size_t size, int advice);

bool is_above_system_stacks(std::uintptr_t address);

/// One OS thread's stacks: from the bottom, a gap, the signal stack, a gap and the system stack.
class thread_stacks {
 public:
  /// False if the kernel refuses. Only the monitor may call this.
  bool map();
  /// Gives the memory back and keeps the addresses.
  void release() const;

  [[nodiscard]] std::uintptr_t signal_stack() const { return base_ + gap; }
  [[nodiscard]] std::uintptr_t system_stack() const { return signal_stack() + size_ + gap; }
  /// The size of each.
  [[nodiscard]] std::size_t size() const { return size_; }

 private:
  static constexpr std::size_t gap = std::size_t{1} << 20U;

  [[nodiscard]] std::size_t extent() const { return 2 * (gap + size_); }

  std::uintptr_t base_ = 0;
  std::size_t size_ = 0;
};

}  // namespace weft::detail
