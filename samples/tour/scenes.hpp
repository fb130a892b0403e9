// The scenes of the tour. Each is a small program of its own: `weft-tour NAME` runs it as the main
// goroutine. A scene prints what it sees, and throws if that is not what Weft promises.
#pragma once

#include <stdexcept>
#include <string>

namespace tour {

// preemption_scenes.cpp
void sleep_beside_busy_loop();
void sleep_beside_calling_loop();
void sleep_beside_nosplit_loop();

// stack_scenes.cpp
void park_a_million();
void recurse_a_million_deep();

// scheduler_scenes.cpp
void block_in_read();
void steal_work();

// json_scene.cpp
void print_json_reports();

inline void expect(bool holds, const char* claim) {
  if (!holds) throw std::runtime_error(std::string("not true that ") + claim);
}

}  // namespace tour
