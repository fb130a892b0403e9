// What the monitor does to a running thread, and how the thread answers.
#pragma once

#include <csignal>

#include "sched/machine.hpp"

namespace weft::detail {

/// Call once, before there is a monitor.
void prepare_requests();

/// Whether the thread's goroutine is inside nosplit or the like.
bool holds_processor(const machine& target);

/// Asks the thread's goroutine to step aside at its next stack check or gate and, if `signal`,
/// wherever the maps allow.
void request_preemption(machine& target, bool signal);

/// Takes the P of a thread that is in foreign code; false if it turns out not to be.
bool take_processor(machine& target, processor& expected);

/// Signals the threads that lost their Ps while stray, until they stop.
void chase_strays();
bool has_strays();

// The steps of the handshake, for a stopper, which takes them with many threads at once.

/// Held from `begin_deciding` until `monitor_deciding` is cleared. It also keeps every machine in
/// the list alive.
extern constinit thread_lock requester_lock;
machine* first_machine() WEFT_REQUIRES(requester_lock);
void begin_deciding(machine& target) WEFT_REQUIRES(requester_lock);
/// From here until the decision, each of those threads gets through no gate, in either direction.
void pass_barrier();
/// Does nothing if one is on its way already. The thread must have been seen not to be foreign.
void send_signal(machine& target) WEFT_REQUIRES(requester_lock);

/// A machine joins that list before it first runs a goroutine, and leaves it before it ends.
void accept_requests(machine& self);
void refuse_requests(machine& self);

/// Whether a SIGURG is one of the monitor's. Safe in a signal handler.
bool is_preemption_signal(const siginfo_t& information);

/// Waits until the monitor has finished with the calling thread, and any signal has landed.
void wait_for_monitor(machine& self);

}  // namespace weft::detail
