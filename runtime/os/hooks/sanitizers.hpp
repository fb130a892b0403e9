// What AddressSanitizer, LeakSanitizer and ThreadSanitizer are told about goroutines.
//
// There is one build of the runtime, which finds a sanitizer by weak references. So every way of
// linking works with -fsanitize, at the price of a few branches that an ordinary program never
// takes. The runtime itself is not instrumented, and its own locks and queues order nothing in
// ThreadSanitizer's eyes: only the edges that it states here do.
#pragma once

#include <cstddef>
#include <cstdint>

extern "C" {
[[gnu::weak]] void __tsan_acquire(const volatile void* address);
[[gnu::weak]] void __tsan_release(const volatile void* address);
[[gnu::weak]] void __asan_get_shadow_mapping(std::size_t* scale, std::size_t* offset);
/// Every sanitizer that replaces malloc has this.
[[gnu::weak]] std::size_t __sanitizer_get_heap_size();
[[gnu::weak]] void __lsan_register_root_region(const void* begin, std::size_t size);
}

namespace weft::detail {

struct goroutine;
struct machine;
struct segment;

namespace sanitizers {

inline bool any() { return &__sanitizer_get_heap_size != nullptr; }
inline bool checks_addresses() { return &__asan_get_shadow_mapping != nullptr; }
inline bool checks_leaks() { return &__lsan_register_root_region != nullptr; }
inline bool checks_threads() { return &__tsan_acquire != nullptr; }

// What the caller did before a release happens before what follows a later acquire of that key.

[[gnu::cold]] void add_release(const volatile void* key);
[[gnu::cold]] void add_acquire(const volatile void* key);

[[gnu::always_inline]] inline void release(const volatile void* key) {
  if (checks_threads()) add_release(key);
}

[[gnu::always_inline]] inline void acquire(const volatile void* key) {
  if (checks_threads()) add_acquire(key);
}

/// The key of all sockets: what is written to one happens before whatever is later read from any.
inline constinit char network = 0;

/// Goroutines release the first key and acquire the second, and one who stops them does the
/// reverse. So they are not ordered among themselves.
inline constinit char paused = 0;
inline constinit char resumed = 0;

/// A goroutine calls these as it comes to a halt and as it goes on.
[[gnu::always_inline]] inline void pause() { release(&paused); }
[[gnu::always_inline]] inline void resume() { acquire(&resumed); }

// Memory: memory.cpp.

/// For memory that the program's code reads and writes. It comes from the sanitizer's malloc, since
/// there is no other way to say that it has a new owner. Null if there is none.
void* allocate(std::size_t size);
void deallocate(void* memory);

/// For a mapping that holds the runtime's own data, and goroutines' registers.
void note_arena(void* memory, std::size_t size);

/// Keeps ThreadSanitizer from seeing the caller's reads and writes, or ends that.
void ignore_accesses(bool ignored);

// Stacks: stacks.cpp and regions.cpp.

segment& create_stack();
void destroy_stack(segment& first);
/// Null if the stack has outgrown its region. Uses no vector register, and nor does the next.
segment* carve_spare(const segment& current, std::size_t room);
/// Call when an exception or a longjmp has skipped frames.
void forget_red_zones(const segment& any);

// Goroutines and threads: fibers.cpp.

void enter_machine(const machine& own);
void leave_machine();
/// Call before the switch, with no stack check to come. Null stands for the scheduler context.
void switch_to(const goroutine* next);
/// These two are for ThreadSanitizer alone. Call the second after the switch away.
void start_goroutine(goroutine& started);
void bury(goroutine& finished);

/// While this lives, the caller has every stopped goroutine's memory to itself.
class stopped_world {
 public:
  stopped_world();
  ~stopped_world();
  stopped_world(const stopped_world&) = delete;
  stopped_world& operator=(const stopped_world&) = delete;
};

/// Whatever goroutines did before they last paused happens before what the caller does next.
void catch_up_with_goroutines();

/// Call once the static destructors have run.
void prepare_for_leak_check();

}  // namespace sanitizers
}  // namespace weft::detail
