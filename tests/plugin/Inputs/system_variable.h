#pragma once

inline thread_local int system_counter;

template <typename T>
T& system_local() {
  static thread_local T value;
  return value;
}
