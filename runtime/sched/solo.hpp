// A P that shares nothing pays for no atomic instruction.
//
// Those instructions are most of the cost of a switch or a channel call, and yet a busy P may go
// for milliseconds without another thread wanting its queue or its channels. The monitor lets such
// a P go *solo*, under a token that is never used again. Its owner then takes from its queue with
// plain stores, and leaves the token in each short_lock that it releases, which it may take again
// in the same way. Any thread that wants one of those things first ends the solo:
//
//   owner                                  other thread
//   busy = true                            own_token = none
//   if (own_token) plain stores            membarrier()
//   busy = false                           wait until !busy; granted_token = none
//
// Either the owner sees that its token has gone, or the other sees it busy. One barrier frees every
// lock that has the token. Solos are granted at most once a millisecond in the whole process, and
// ever more seldom to a P whose solos are short, which bounds what the barriers cost.
#pragma once

#include <atomic>
#include <cstdint>

#include "os/lock.hpp"
#include "stack/blocks.hpp"

namespace weft::detail {

class solo {
 public:
  /// Even, so that a lock's word can tell it from `taken`. It holds the index of its P.
  using token = std::uint64_t;
  static constexpr token none = 0;

  /// The owner's half. `step` must be a few instructions that cannot block. It is called with the
  /// token, and only if the P is solo; false if not, and otherwise what it returns.
  template <typename Step>
  [[gnu::always_inline]] bool try_alone(Step step) {
    busy_.store(true, std::memory_order_relaxed);
    std::atomic_signal_fence(std::memory_order_seq_cst);
    const token own = own_token();
    const bool done = own != none && step(own);
    busy_.store(false, std::memory_order_release);
    return done;
  }

  [[nodiscard]] token own_token() const { return own_token_.load(std::memory_order_acquire); }

  /// Ends the solo, if any, and keeps another from beginning while it lives.
  class visit {
   public:
    explicit visit(solo& host);
    ~visit();
    visit(const visit&) = delete;
    visit& operator=(const visit&) = delete;

   private:
    solo& host_;
  };

  /// Once this returns, nobody can use the token.
  static void outlive(token found);

  /// For the monitor, which has seen the P take many turns. True if a solo has begun.
  bool offer(int processor_index, nanoseconds now);

 private:
  static constexpr unsigned index_bits = 11;

  std::atomic<token> own_token_{none};
  std::atomic<bool> busy_{false};

  /// What others look at. It is set before `own_token_`, and cleared after.
  alignas(block_alignment) std::atomic<token> granted_token_{none};
  thread_lock lock_;
  bool visited_ WEFT_GUARDED_BY(lock_) = false;
  // Only the monitor touches these.
  std::uint64_t grants_ = 0;
  nanoseconds granted_at_ = 0;
  nanoseconds next_offer_ = 0;
  nanoseconds pause_ = 0;
};

}  // namespace weft::detail
