// Stacks whose frames notice when something overwrites them.
#pragma once

#include "basics.h"

class canary {
 public:
  explicit canary(long seed) : seed_(seed) {
    for (long& word : words_) word = ~seed;
    escape(this);
  }
  ~canary() {
    escape(this);
    for (const long word : words_) REQUIRE(word == ~seed_);
  }
  canary(const canary&) = delete;
  canary& operator=(const canary&) = delete;

 private:
  long seed_;
  long words_[5];
};

// Calls `action` below `depth` frames.
template <class function>
[[gnu::noinline]] void at_depth(int depth, const function& action) {
  const canary guard(depth);
  if (depth == 0) {
    action();
  } else {
    at_depth(depth - 1, action);
  }
}

// Calls `action` at enough depths to meet the edges of the first few segments.
template <class function>
void at_every_depth(const function& action) {
  for (int depth = 0; depth < 100; ++depth) at_depth(depth, action);
}
