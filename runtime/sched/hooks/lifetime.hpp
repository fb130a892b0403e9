// Starting the runtime, and what a fork does to it.
#pragma once

namespace weft::detail {

/// Starts the runtime, unless it has been. Call it on a thread that has no P.
void start_runtime();
bool has_started();

/// Sets the number of Ps, before or after the start, and gives the old one.
int change_processor_count(int count);

/// Call at load, so that in a child the runtime's handler comes before the program's.
void watch_forks();

/// Whether this process is the child of one whose runtime had started. It has only one thread.
bool is_forked_child();
/// Ends such a child with a message.
void refuse_after_fork();
/// Ends such a child when the goroutine that forked returns, as its last thread ending would.
[[noreturn]] void end_forked_child();

}  // namespace weft::detail
