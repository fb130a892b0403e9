#include "sync/short_lock.hpp"

#include <unistd.h>

#include "sched/hooks/lifetime.hpp"

namespace weft::detail {

bool try_acquire(short_lock& lock) {
  std::uint64_t word = lock.word.load(std::memory_order_acquire);
  if (word == short_lock::taken) return false;
  const processor* own = this_thread().own_processor;
  if (word != solo::none && (own == nullptr || word != own->alone.own_token())) solo::outlive(word);
  return lock.word.compare_exchange_strong(word, short_lock::taken, std::memory_order_acquire);
}

void wait_for_lock(short_lock& lock) {
  constexpr int spinning_rounds = 10;
  constexpr int yielding_rounds = spinning_rounds + 20;
  // The first attempt may have met no more than an old token.
  const bool was_taken = lock.word.load(std::memory_order_relaxed) <= short_lock::taken;
  if (!was_taken && try_acquire(lock)) return;
  for (int round = 0;; ++round) {
    if (round < spinning_rounds) {
      this_thread().collisions.wait();
    } else if (round < yielding_rounds) {
      yield_thread();
    } else {
      refuse_after_fork();
      const int error_number = errno;
      call_blocking(usleep, 100U);
      errno = error_number;
    }
    if (try_acquire(lock)) return;
  }
}

void wait_until_released(short_lock& lock) noexcept {
  acquire(lock);
  release(lock);
}

}  // namespace weft::detail
