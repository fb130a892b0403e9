// The calling thread's signal mask, as the kernel has it: one bit for each signal.
#pragma once

#include <csignal>
#include <cstdint>

#include "os/system_call.hpp"

namespace weft::detail {

inline constexpr std::size_t kernel_mask_size = sizeof(std::uint64_t);

constexpr std::uint64_t signal_bit(int number) { return std::uint64_t{1} << (number - 1); }

inline std::uint64_t signal_mask() {
  std::uint64_t mask = 0;
  system_call(SYS_rt_sigprocmask, SIG_BLOCK, nullptr, &mask, kernel_mask_size);
  return mask;
}

inline void set_signal_mask(std::uint64_t mask) {
  system_call(SYS_rt_sigprocmask, SIG_SETMASK, &mask, nullptr, kernel_mask_size);
}

inline void unblock_preemption_signal() {
  const std::uint64_t urgent = signal_bit(SIGURG);
  system_call(SYS_rt_sigprocmask, SIG_UNBLOCK, &urgent, nullptr, kernel_mask_size);
}

}  // namespace weft::detail
