// Stopping the goroutines before the static destructors run.
#pragma once

#include <atomic>

#include "os/system_call.hpp"

namespace weft::detail {

struct goroutine;

extern constinit std::atomic<bool> exiting;
inline bool is_exiting() { return exiting.load(std::memory_order_relaxed); }

/// Makes exit stop the goroutines before it destroys any static that exists now.
void protect_statics();

/// Call at load, so that the last chores come after every static's destructor.
void watch_end_of_exit();

/// Makes the main thread stop the goroutines before it destroys any static at all.
void watch_main_thread();

/// A goroutine that the exiting thread wakes or starts may be what it goes on to wait for.
void note_woken_during_exit(goroutine& woken);

/// Lets goroutines run while the exiting thread is blocked in Weft. On others it does nothing.
class waiting_during_exit {
 public:
  waiting_during_exit();
  ~waiting_during_exit();
  waiting_during_exit(const waiting_during_exit&) = delete;
  waiting_during_exit& operator=(const waiting_during_exit&) = delete;
};

/// For the monitor. Says when to call again.
nanoseconds watch_exit(nanoseconds now);

}  // namespace weft::detail
