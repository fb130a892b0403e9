// Child processes. Each scene needs settings of its own, and two of them never end.
#pragma once

#include <chrono>
#include <string>
#include <vector>

namespace tour {

struct child_result {
  std::string output;
  bool succeeded = false;  ///< It exited with status 0.
  bool gave_up = false;    ///< It fell silent, and we killed it.
};

/// Runs `command`, which may start with NAME=VALUE settings, and collects its standard output.
/// Once the child has printed something, it may stay silent for `patience` at most.
child_result run_child(std::vector<std::string> command,
                       std::chrono::milliseconds patience = std::chrono::minutes(1));

}  // namespace tour
