#include "child.hpp"

#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <system_error>
#include <utility>

namespace tour {
namespace {

pid_t start(std::vector<std::string> command, int output) {
  command.insert(command.begin(), "env");
  std::vector<char*> arguments;
  arguments.reserve(command.size() + 1);
  for (std::string& word : command) arguments.push_back(word.data());
  arguments.push_back(nullptr);

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
  pid_t child = 0;
  const int error = posix_spawnp(&child, "env", &actions, nullptr, arguments.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) throw std::system_error(error, std::generic_category(), "posix_spawnp");
  return child;
}

}  // namespace

child_result run_child(std::vector<std::string> command, std::chrono::milliseconds patience) {
  std::array<int, 2> pipe_ends{};
  if (pipe2(pipe_ends.data(), O_CLOEXEC) != 0) {
    throw std::system_error(errno, std::generic_category(), "pipe2");
  }
  const auto [reading_end, writing_end] = pipe_ends;
  const pid_t child = start(std::move(command), writing_end);
  close(writing_end);

  child_result result;
  std::array<char, 4096> buffer{};
  for (;;) {
    pollfd readable{.fd = reading_end, .events = POLLIN, .revents = 0};
    if (!result.output.empty() && poll(&readable, 1, static_cast<int>(patience.count())) == 0) {
      result.gave_up = true;
      kill(child, SIGKILL);
      break;
    }
    const ssize_t size = read(reading_end, buffer.data(), buffer.size());
    if (size <= 0) break;
    result.output.append(buffer.data(), size);
  }
  close(reading_end);

  int status = 0;
  result.succeeded = waitpid(child, &status, 0) == child && status == 0;
  return result;
}

}  // namespace tour
