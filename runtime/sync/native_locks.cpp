// Managed code's calls to the locks of libc and the C++ runtime come here.
//
// These locks belong to OS threads, so a goroutine that holds one is pinned until it lets go. And a
// goroutine that has to wait does so at a turnstile, unless it must keep its thread anyway.

#include <pthread.h>
#include <threads.h>

#include <algorithm>
#include <cstdio>
#include <span>

#include "sync/turnstile.hpp"

extern "C" {
int __cxa_guard_acquire(std::uint64_t* guard);
void __cxa_guard_release(std::uint64_t* guard);
void __cxa_guard_abort(std::uint64_t* guard);
}

namespace weft::detail {
namespace {

void note_acquired(const volatile void* lock) {
  thread_state& thread = this_thread();
  if (thread.running == nullptr) return;
  machine& own = *thread.own_machine;
  if (own.native_lock_count < own.native_locks.size()) {
    own.native_locks[own.native_lock_count] = const_cast<const void*>(lock);
  }
  ++own.native_lock_count;
  ++thread.pins;
}

/// A lock that foreign code took does not count. Past the array's end, every lock is taken to.
void note_released(const volatile void* lock) {
  thread_state& thread = this_thread();
  if (thread.running == nullptr) return;
  machine& own = *thread.own_machine;
  if (own.native_lock_count <= own.native_locks.size()) {
    const std::span held(own.native_locks.data(), own.native_lock_count);
    const auto found = std::ranges::find(held, lock);
    if (found == held.end()) return;
    *found = held.back();
  }
  --own.native_lock_count;
  --thread.pins;
}

/// A robust mutex whose owner died has been acquired too.
int note_result(const volatile void* lock, int result) {
  if (result == 0 || result == EOWNERDEAD) note_acquired(lock);
  return result;
}

bool may_leave_thread() {
  const thread_state& thread = this_thread();
  return thread.own_processor != nullptr && !thread.tied && !thread.is_pinned() &&
         thread.travelling.holds == 0 && thread.travelling.deferrals == 0;
}

/// `attempt` and `block` give the call's result, which is `busy` if it is worth waiting. Readers
/// and writers wait at different turnstiles, told apart by `side`, so that the lock's own policy
/// decides between them.
template <typename Attempt, typename Block>
int acquire_lock(const volatile void* lock, int side, int busy, Attempt attempt, Block block) {
  if (const int result = attempt(); result != busy) return note_result(lock, result);
  if (!may_leave_thread()) return note_result(lock, block());
  const turnstile in_front(const_cast<const char*>(static_cast<const volatile char*>(lock)) + side);
  const int result = attempt();
  return note_result(lock, result != busy ? result : block());
}

template <auto Attempt, auto Block, typename Lock>
int acquire_lock(Lock* lock, int side = 0, int busy = EBUSY) {
  if (this_thread().running == nullptr) return Block(lock);
  return acquire_lock(
      lock, side, busy, [=] { return Attempt(lock); }, [=] { return call_blocking(Block, lock); });
}

}  // namespace

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are names and parameter lists.

#define WEFT_LOCK_CALL(result, name) extern "C" WEFT_API result WEFT_ABI_SYMBOL(name)

#define WEFT_BLOCKING_LOCK(name, attempt, type, ...)                     \
  WEFT_LOCK_CALL(int, name)(type * lock) {                               \
    return acquire_lock<attempt, name>(lock __VA_OPT__(, ) __VA_ARGS__); \
  }                                                                      \
  WEFT_LOCK_CALL(int, attempt)(type * lock) { return note_result(lock, attempt(lock)); }

// A wait with a deadline cannot queue behind one without.
#define WEFT_TIMED_LOCK(name, type)                                  \
  WEFT_LOCK_CALL(int, name)(type * lock, const timespec* deadline) { \
    return note_result(lock, call_blocking(name, lock, deadline));   \
  }

#define WEFT_CLOCK_LOCK(name, type)                                                   \
  WEFT_LOCK_CALL(int, name)(type * lock, clockid_t clock, const timespec* deadline) { \
    return note_result(lock, call_blocking(name, lock, clock, deadline));             \
  }

#define WEFT_UNLOCK(result, name, type)       \
  WEFT_LOCK_CALL(result, name)(type * lock) { \
    note_released(lock);                      \
    return name(lock);                        \
  }

// NOLINTEND(bugprone-macro-parentheses)

WEFT_BLOCKING_LOCK(pthread_mutex_lock, pthread_mutex_trylock, pthread_mutex_t)
WEFT_TIMED_LOCK(pthread_mutex_timedlock, pthread_mutex_t)
WEFT_CLOCK_LOCK(pthread_mutex_clocklock, pthread_mutex_t)
WEFT_UNLOCK(int, pthread_mutex_unlock, pthread_mutex_t)

WEFT_BLOCKING_LOCK(pthread_rwlock_rdlock, pthread_rwlock_tryrdlock, pthread_rwlock_t, 1)
WEFT_BLOCKING_LOCK(pthread_rwlock_wrlock, pthread_rwlock_trywrlock, pthread_rwlock_t)
WEFT_TIMED_LOCK(pthread_rwlock_timedrdlock, pthread_rwlock_t)
WEFT_TIMED_LOCK(pthread_rwlock_timedwrlock, pthread_rwlock_t)
WEFT_CLOCK_LOCK(pthread_rwlock_clockrdlock, pthread_rwlock_t)
WEFT_CLOCK_LOCK(pthread_rwlock_clockwrlock, pthread_rwlock_t)
WEFT_UNLOCK(int, pthread_rwlock_unlock, pthread_rwlock_t)

WEFT_BLOCKING_LOCK(pthread_spin_lock, pthread_spin_trylock, pthread_spinlock_t)
WEFT_UNLOCK(int, pthread_spin_unlock, pthread_spinlock_t)

WEFT_BLOCKING_LOCK(mtx_lock, mtx_trylock, mtx_t, 0, thrd_busy)
WEFT_TIMED_LOCK(mtx_timedlock, mtx_t)
WEFT_UNLOCK(int, mtx_unlock, mtx_t)

WEFT_LOCK_CALL(void, flockfile)(std::FILE* stream) {
  acquire_lock(
      stream, 0, EBUSY, [=] { return ftrylockfile(stream) == 0 ? 0 : EBUSY; },
      [=] { return call_blocking(flockfile, stream), 0; });
}
WEFT_LOCK_CALL(int, ftrylockfile)(std::FILE* stream) {
  return note_result(stream, ftrylockfile(stream));
}
WEFT_UNLOCK(void, funlockfile, std::FILE)

/// Gives 1 to the caller that is to run the initialiser. There is no way to try without blocking.
WEFT_LOCK_CALL(int, __cxa_guard_acquire)(std::uint64_t* guard) {
  const auto acquire_guard = [=] {
    const int chosen = call_blocking(__cxa_guard_acquire, guard);
    if (chosen != 0) note_acquired(guard);
    return chosen;
  };
  if (!may_leave_thread()) return acquire_guard();
  const turnstile in_front(guard);
  return acquire_guard();
}
WEFT_UNLOCK(void, __cxa_guard_release, std::uint64_t)
WEFT_UNLOCK(void, __cxa_guard_abort, std::uint64_t)

WEFT_LOCK_CALL(void, library_lock)(void* lock, void (*block)(void*), bool (*attempt)(void*)) {
  acquire_lock(
      lock, 0, EBUSY, [=] { return call_blocking(attempt, lock) ? 0 : EBUSY; },
      [=] { return call_blocking(block, lock), 0; });
}
WEFT_LOCK_CALL(bool, library_try_lock)(void* lock, bool (*attempt)(void*)) {
  return note_result(lock, call_blocking(attempt, lock) ? 0 : EBUSY) == 0;
}
WEFT_LOCK_CALL(void, library_unlock)(void* lock, void (*unlock)(void*)) {
  call_blocking(unlock, lock);
  note_released(lock);
}

}  // namespace weft::detail
