// An allocator with what makes real ones hard: a lock, a per-thread variable and a large frame.
#pragma once

#include <pthread.h>

#include <cstddef>

#include "basics.h"

class arena {
 public:
  void* allocate(std::size_t size, std::size_t alignment = 16) {
    char scratch[16 * 1024];
    escape(memset(scratch, 0, sizeof scratch));
    // Two goroutines that shared this variable would trip over each other here.
    REQUIRE(!allocating_);
    allocating_ = true;
    REQUIRE(pthread_mutex_lock(&mutex_) == 0);
    const std::size_t start = (used_ + sizeof size + alignment - 1) / alignment * alignment;
    escape(this);
    used_ = start + size;
    REQUIRE(used_ <= sizeof memory_);
    REQUIRE(pthread_mutex_unlock(&mutex_) == 0);
    allocating_ = false;
    memcpy(memory_ + start - sizeof size, &size, sizeof size);
    return memory_ + start;
  }

  static std::size_t size_of(const void* object) {
    return static_cast<const std::size_t*>(object)[-1];
  }

  static bool owns(const void* object) {
    return object >= memory_ && object < memory_ + sizeof memory_;
  }

 private:
  static inline thread_local bool allocating_ = false;
  pthread_mutex_t mutex_ = PTHREAD_MUTEX_INITIALIZER;
  std::size_t used_ = 0;
  // Never reused, so always zero.
  alignas(4096) static inline char memory_[256 << 20];
};

static constinit arena heap;
