// Every runtime symbol that the plugin's code refers to. Each name gets WEFT_ABI_PREFIX.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include "weft/abi/layout.h"

namespace weft::abi {

namespace symbol {

/// The thread state, an initial-exec thread-local whose fields are in layout.h.
inline constexpr std::string_view thread = "thread";

// Reached by a jump, with the code to run in a scratch register and its arguments untouched.

/// A stack check failed: run the body on another segment. The sized form is also given the frame
/// size and the size of the stack arguments.
inline constexpr std::string_view grow = "grow";
inline constexpr std::string_view grow_sized = "grow_sized";
/// The same for the runtime's inner functions, which never stop at a failed check.
inline constexpr std::string_view grow_runtime = "grow_runtime";
inline constexpr std::string_view grow_runtime_sized = "grow_runtime_sized";
/// Calls foreign code, which may block. The sized form is given the size of the stack arguments.
inline constexpr std::string_view gate = "gate";
inline constexpr std::string_view gate_sized = "gate_sized";
/// Calls a routine that needs a large stack but leaves nothing behind in the OS thread.
inline constexpr std::string_view light_gate = "light_gate";
/// Calls a routine for the runtime, which keeps its P throughout.
inline constexpr std::string_view runtime_gate = "runtime_gate";
/// Calls anything from an unchecked frame, making room first. Sized like `gate_sized`.
inline constexpr std::string_view call_from_unchecked = "call_from_unchecked";

// Called without a stack check; they preserve every register that they do not return in.

/// `void()`: answers the monitor, and steps aside if that is asked for and allowed.
inline constexpr std::string_view checkpoint = "checkpoint";
/// `void()`: the stack pointer has jumped, so work out again which segment is in use.
inline constexpr std::string_view resynchronize = "resynchronize";
/// `void*(size_t bytes)`: a stack pointer with that much room, perhaps on another segment.
inline constexpr std::string_view extend_stack = "extend_stack";
inline constexpr std::array unchecked_routines = {checkpoint, resynchronize, extend_stack};

/// The return address of a body that runs under a growth frame.
inline constexpr std::string_view growth_return = "growth_return";
/// A personality routine that restores the segment of a frame as an exception leaves that frame.
inline constexpr std::string_view personality = "personality";

// Ordinary functions.

/// `void*(local_descriptor*)`, preserve_most: the variable's address, making it on first use.
inline constexpr std::string_view local_address = "local_address";
/// As `__cxa_thread_atexit`, for the end of the goroutine.
inline constexpr std::string_view local_at_exit = "local_at_exit";
/// `void(const char* variable)`: foreign code is about to use a per-goroutine variable.
inline constexpr std::string_view local_used_by_foreign_code = "local_used_by_foreign_code";
/// `pthread_t()`: what `std::this_thread::get_id` reports.
inline constexpr std::string_view thread_identity = "thread_identity";
/// `void(const char* function)`: ends the process if called in a goroutine.
inline constexpr std::string_view refuse_in_goroutine = "refuse_in_goroutine";
/// `void(const char* variable)`, as a module loads: ends the process if a foreign library has its
/// own copy of an inline per-goroutine variable.
inline constexpr std::string_view refuse_foreign_copy = "refuse_foreign_copy";
/// `void(const char* function)`: the caller is about to longjmp, perhaps out of a signal handler.
inline constexpr std::string_view before_long_jump = "before_long_jump";

}  // namespace symbol

/// For each of these, managed code uses the runtime's function of the prefixed name instead.
inline constexpr auto wrapped_functions = std::to_array<std::string_view>({
    // Goroutines must stop before the statics are destroyed.
    "exit",
    "__cxa_atexit",
    // The runtime also stands in for these by name, but libc may come first in the search order.
    "sigaction",
    "signal",
    "__sysv_signal",
    "sigaltstack",
    "sigprocmask",
    "pthread_sigmask",
    // The native locks.
    "pthread_mutex_lock",
    "pthread_mutex_trylock",
    "pthread_mutex_timedlock",
    "pthread_mutex_clocklock",
    "pthread_mutex_unlock",
    "pthread_rwlock_rdlock",
    "pthread_rwlock_tryrdlock",
    "pthread_rwlock_timedrdlock",
    "pthread_rwlock_clockrdlock",
    "pthread_rwlock_wrlock",
    "pthread_rwlock_trywrlock",
    "pthread_rwlock_timedwrlock",
    "pthread_rwlock_clockwrlock",
    "pthread_rwlock_unlock",
    "pthread_spin_lock",
    "pthread_spin_trylock",
    "pthread_spin_unlock",
    "mtx_lock",
    "mtx_trylock",
    "mtx_timedlock",
    "mtx_unlock",
    "flockfile",
    "ftrylockfile",
    "funlockfile",
    "__cxa_guard_acquire",
    "__cxa_guard_release",
    "__cxa_guard_abort",
});

/// Lock calls of libraries that the runtime does not link, such as libc++'s compiled mutexes. The
/// runtime's function takes the lock and then the library's functions: `void(lock, acquire,
/// try_acquire)`, `bool(lock, try_acquire)` and `void(lock, release)`.
namespace symbol {
inline constexpr std::string_view library_lock = "library_lock";
inline constexpr std::string_view library_try_lock = "library_try_lock";
inline constexpr std::string_view library_unlock = "library_unlock";
}  // namespace symbol

/// Describes one `thread_local` that belongs to the goroutine. Every field is a 64-bit word.
struct local_descriptor {
  /// The variable's place in each goroutine's table. Zero, whose entry is always null, until the
  /// runtime assigns one.
  std::uint64_t index;
  std::uint64_t size;
  std::uint64_t alignment;
  /// The initial bytes; null for zeros.
  const void* image;
  /// Gives the copy that the calling OS thread uses outside goroutines.
  void* (*thread_address)();
  /// The variable's symbol if foreign code could link to that copy, otherwise null.
  const char* exported_name;
};

}  // namespace weft::abi
