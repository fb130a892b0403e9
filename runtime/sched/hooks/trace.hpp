// WEFT_TRACE: what the scheduler tells the execution trace. Each does nothing if there is none.
#pragma once

#include "sched/hooks/observers.hpp"

namespace weft::detail::trace {

bool is_on();

/// Opens the file that the settings name, if any. A bad one ends the process with a message.
void start();

// A slice is a goroutine's time on a P. Only whoever has the P calls these.

/// On the calling thread's P, if it has one.
void begin_slice(const goroutine& running);
void rename_slice(const goroutine& running);
/// Ends the P's slice, if there is one. Without a reason, it is the one that the goroutine noted.
void end_slice(const processor* owner, pause_reason reason = pause_reason::none);

void steal(const processor& thief, const processor& victim);

// Any thread may call these.

void wake(const goroutine& woken, waker cause, nanoseconds now);

/// Records a stop of the world, from its construction to its destruction.
class stop {
 public:
  stop();
  ~stop();
  stop(const stop&) = delete;
  stop& operator=(const stop&) = delete;

  /// Call once every goroutine has stopped.
  void note_stopped();

 private:
  nanoseconds begin_;
  nanoseconds stopped_ = 0;
};

/// Has the writer's thread write what there is. For the monitor.
void prompt_writer();

/// Writes what there is on the calling thread, as the process ends.
void finish();

}  // namespace weft::detail::trace
