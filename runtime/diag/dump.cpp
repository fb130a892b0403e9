// The dump of a program that goes on. Symbols take long to read and the descriptor may block, so
// goroutines stand still only while their stacks are sorted into groups.

#include "diag/dump.hpp"

#include "diag/census.hpp"
#include "diag/standstill.hpp"
#include "diag/text.hpp"
#include "os/hooks/sanitizers.hpp"
#include "sched/hooks/lifetime.hpp"
#include "sched/hooks/signals.hpp"
#include "stack/position.hpp"
#include "weft/world.hpp"

namespace weft::detail {

void write_dump(int descriptor) {
  refuse_after_fork();
  const int error_number = errno;
  sanitizers::ignore_accesses(true);
  struct request {
    census goroutines;
    position here;
  } asked;
  asked.here.capture(this_thread());
  weft_call_on_system_stack(&asked, 0, [](void* data, unsigned) -> void* {
    auto& [goroutines, here] = *static_cast<request*>(data);
    const postponed_signals postponed(true);
    const standstill still(standstill::occasion::inspection);
    goroutines.take(still, &here);
    return nullptr;
  });

  text output(descriptor, text::writer::blocking);
  const std::size_t count = asked.goroutines.size();
  output.print("%zu goroutine%s\n", count, count == 1 ? "" : "s");
  asked.goroutines.print(output);
  output.flush();
  sanitizers::ignore_accesses(false);
  errno = error_number;
}

}  // namespace weft::detail

void weft::dump_goroutines(int descriptor) { detail::write_dump(descriptor); }
