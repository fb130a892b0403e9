// A tour of Weft. `weft-tour` narrates, runs each scene in a child process and checks how it went.
// `weft-tour SCENE` runs one scene, under the settings in the environment.
//
// The code that uses Weft is in the scenes: start with preemption_scenes.cpp.
#include <unistd.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdlib>
#include <exception>
#include <filesystem>
#include <iostream>
#include <sstream>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include <weft/weft.hpp>

#include "child.hpp"
#include "scenes.hpp"

namespace tour {
namespace {

using namespace std::chrono_literals;

struct scene {
  std::string_view name;
  void (*play)();
};

constexpr std::array scenes{
    scene{.name = "busy-loop", .play = sleep_beside_busy_loop},
    scene{.name = "calling-loop", .play = sleep_beside_calling_loop},
    scene{.name = "nosplit-loop", .play = sleep_beside_nosplit_loop},
    scene{.name = "million", .play = park_a_million},
    scene{.name = "recursion", .play = recurse_a_million_deep},
    scene{.name = "read", .play = block_in_read},
    scene{.name = "steal", .play = steal_work},
    scene{.name = "json", .play = print_json_reports},
};

constexpr const char* one_p = "WEFT_MAXPROCS=1";
constexpr const char* two_ps = "WEFT_MAXPROCS=2";
constexpr const char* no_signals = "WEFT_DEBUG=asyncpreemptoff=1";

using settings = std::vector<std::string>;

std::string program(std::string_view name) {
  return std::filesystem::read_symlink("/proc/self/exe").replace_filename(name);
}

void show(const std::string& text) {
  std::istringstream lines(text);
  for (std::string line; std::getline(lines, line);) std::cout << "     " << line << '\n';
}

std::string line_with(const std::string& text, std::string_view wanted) {
  std::istringstream lines(text);
  std::string line;
  while (std::getline(lines, line)) {
    if (line.find(wanted) != std::string::npos) return line;
  }
  throw std::runtime_error("no line mentions " + std::string(wanted));
}

child_result run_scene(settings command, const char* name, std::chrono::milliseconds patience) {
  std::cout << "   $ ";
  for (const std::string& setting : command) std::cout << setting << ' ';
  std::cout << "weft-tour " << name << '\n';
  command.insert(command.end(), {program("weft-tour"), name});
  return run_child(command, patience);
}

void watch_finish(const settings& environment, const char* name) {
  const child_result child = run_scene(environment, name, 1min);
  show(child.output);
  expect(child.succeeded, "the scene finishes");
}

void watch_hang(const settings& environment, const char* name) {
  const child_result child = run_scene(environment, name, 400ms);
  show(child.output);
  expect(child.gave_up && child.output.find("awake") == std::string::npos, "main never wakes");
  show("... and it never wakes, so the tour gives up on it.");
}

void show_maps() {
  std::cout << "   $ weft-maps weft-tour\n";
  const child_result maps = run_child({program("weft-maps"), program("weft-tour")});
  expect(maps.succeeded, "weft-maps reads the tour");
  const std::string nosplit_row = line_with(maps.output, "::nosplit_loop()");
  show(line_with(maps.output, "address"));
  show(line_with(maps.output, "::busy_loop()"));
  show(nosplit_row);

  std::string ignored;
  std::string check;
  int size = 0;
  int unsafe_bytes = 0;
  std::istringstream(nosplit_row) >> ignored >> size >> ignored >> check >> unsafe_bytes;
  expect(check == "no" && unsafe_bytes == size, "the nosplit loop is unchecked and wholly unsafe");
}

void compare_json() {
  const child_result plain = run_child({program("weft-tour-plain")});
  expect(plain.succeeded && !plain.output.empty(), "the plain build prints its reports");
  const child_result child = run_scene({"WEFT_DEBUG=slice=50"}, "json", 1min);
  expect(child.succeeded, "the scene finishes");
  expect(child.output.starts_with(plain.output), "both builds print the same JSON");
  show(child.output.substr(plain.output.size()));
  show("all " + std::to_string(plain.output.size()) + " bytes match a build without the plugin");
}

void narrate() {
  std::cout << "A tour of Weft. A P is the right to run goroutines: with one, they take turns.\n";

  std::cout << "\n1. A loop that never yields, and calls nothing, is preempted by a signal.\n";
  watch_finish({one_p}, "busy-loop");
  std::cout << "\n   Without signals it keeps its P for ever.\n";
  watch_hang({one_p, no_signals}, "busy-loop");
  std::cout << "\n   A loop that makes calls still stops, at a stack check.\n";
  watch_finish({one_p, no_signals}, "calling-loop");

  std::cout << "\n2. A [[nosplit]] function is never preempted.\n";
  watch_hang({one_p}, "nosplit-loop");
  std::cout << "\n   The compiler's maps say why: it has no check, and every byte is unsafe.\n";
  show_maps();

  std::cout << "\n3. Stacks start small, grow as needed and never move.\n";
  watch_finish({}, "million");
  watch_finish({}, "recursion");

  std::cout << "\n4. A blocking system call gives up its P, and an idle P finds work.\n";
  watch_finish({one_p}, "read");
  watch_finish({two_ps}, "steal");

  std::cout << "\n5. Other people's code runs unedited: nlohmann-json, on 50 us time slices.\n";
  compare_json();

  std::cout << "\nEvery check passed. The source of this tour is in samples/tour.\n";
}

int play(std::string_view name) {
  const auto* const found = std::ranges::find(scenes, name, &scene::name);
  if (found == scenes.end()) {
    std::cerr << "weft-tour: no scene is called '" << name << "'. The scenes are:\n";
    for (const scene& known : scenes) std::cerr << "  " << known.name << '\n';
    return EXIT_FAILURE;
  }
  alarm(120);  // A scene that spins for ever must not outlive an interrupted tour for long.
  weft::run(found->play);
  return EXIT_SUCCESS;
}

}  // namespace
}  // namespace tour

int main(int argc, char** argv) try {
  std::cout << std::unitbuf;
  if (argc > 1) return tour::play(argv[1]);
  tour::narrate();
  return EXIT_SUCCESS;
} catch (const std::exception& failure) {
  std::cerr << "weft-tour: failed: " << failure.what() << '\n';
  return EXIT_FAILURE;
}
