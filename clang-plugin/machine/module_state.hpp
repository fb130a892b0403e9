// What the machine passes leave for the assembly printer. LLVM constructs the passes and the
// printer itself, and keeps its own per-function and per-module slots for the target.
#pragma once

#include <llvm/MC/MCSymbol.h>

#include <cstdint>
#include <set>
#include <vector>

#include "machine/frame_objects.hpp"
#include "route.hpp"

namespace weft::plugin {

struct module_state {
  /// The stubs that the module's calls go through.
  std::set<stub> stubs;

  /// The function being compiled, which is printed before the next one is begun.
  struct {
    llvm::MCSymbol* record = nullptr;
    std::uint64_t frame_size = 0;
    bool has_stack_check = false;
  } function;
  std::vector<frame_object> frame_objects;
};

/// The state of the compilation that runs on this thread.
inline module_state& current_module_state() {
  thread_local module_state state;
  return state;
}

}  // namespace weft::plugin
