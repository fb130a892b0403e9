// The thread_locals that belong to goroutines.
#pragma once

#include "stack/thread_state.hpp"

namespace weft::detail {

class root_sink;

/// A table whose one entry is null. Only a plain thread has none at all.
inline constinit void* no_locals[1] = {nullptr};
/// What a new goroutine starts with, and what a machine has between goroutines.
inline constexpr travelling_state without_locals{.locals = no_locals, .local_count = 1};

/// Runs the destructors of the running goroutine's thread_locals, newest first.
void run_local_destructors(goroutine& self);

/// A name is kept in a buffer of this size and one more.
inline constexpr std::size_t longest_name = 127;

/// What set_name was given; empty if nothing. The name is kept with the thread_locals.
const char* name_of(const goroutine& named);

/// Does that, and frees their memory.
void destroy_locals(goroutine& self);

/// Reports the variables of a goroutine that is stopped.
void report_locals(const goroutine& owner, root_sink& sink);

/// For a debugger: the offsets by which it finds a name in a goroutine's list of `locals`.
struct name_layout {
  std::size_t older, is_name, object;
};
name_layout layout_of_names();

}  // namespace weft::detail
