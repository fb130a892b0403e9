// Prints the CRC-32 of every file under a directory, in three stages:
//
//   walk --paths--> checksum, at most WORKERS at once --digests--> print
//
// The channels are small, so a slow stage holds back those before it. The first failure, the time
// limit or Ctrl-C cancels every stage, wherever it is blocked.

#include <array>
#include <boost/crc.hpp>
#include <charconv>
#include <chrono>
#include <cstdint>
#include <cstdio>
#include <filesystem>
#include <fstream>
#include <optional>
#include <stdexcept>
#include <string_view>
#include <weft/weft.hpp>

namespace {

using std::filesystem::path;

struct digest {
  path file;
  std::uint32_t crc;
};

void walk(const path& root, const weft::chan<path>& paths) {
  for (const auto& entry : std::filesystem::recursive_directory_iterator(root)) {
    // A broken link goes too, so that it is reported.
    if (entry.is_regular_file() || !entry.exists()) paths.send(entry.path());
  }
  paths.close();
}

/// Ordinary blocking reads. Only Weft's own calls notice a cancellation, so this asks the token.
std::uint32_t checksum(const path& file, const std::stop_token& stop) {
  std::ifstream input(file, std::ios::binary);
  boost::crc_32_type crc;
  std::array<char, 65536> block;
  while (input && !stop.stop_requested()) {
    input.read(block.data(), block.size());
    crc.process_bytes(block.data(), input.gcount());
  }
  if (!input && !input.eof()) throw std::runtime_error("cannot read " + file.string());
  return crc.checksum();
}

void fan_out(const weft::chan<path>& paths, const weft::chan<digest>& digests, unsigned workers) {
  weft::task_group jobs;
  // The loop belongs to the group too, so that a failed job interrupts it.
  jobs.set_limit(std::size_t{workers} + 1);
  jobs.go([&] {
    for (const path& each : paths) {
      // After a stop the send throws, so an unfinished checksum is never printed.
      jobs.go(
          [&, each](const std::stop_token& stop) { digests.send({each, checksum(each, stop)}); });
    }
  });
  jobs.wait();
  digests.close();
}

void print(const weft::chan<digest>& digests) {
  for (const digest& each : digests) std::printf("%08x  %s\n", each.crc, each.file.c_str());
}

void run_pipeline(const path& root, unsigned workers) {
  const weft::chan<path> paths(16);
  const weft::chan<digest> digests(16);
  weft::task_group stages;
  stages.go(walk, root, paths);
  stages.go(fan_out, paths, digests, workers);
  stages.go(print, digests);
  stages.wait();
}

std::optional<unsigned> positive(std::string_view text) {
  unsigned number = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  if (error != std::errc() || end != text.end() || number == 0) return std::nullopt;
  return number;
}

}  // namespace

int main(int argc, char** argv) try {
  const std::optional<unsigned> workers = positive(argc > 2 ? argv[2] : "8");
  const std::optional<unsigned> limit = positive(argc > 3 ? argv[3] : "3600000");
  if (argc < 2 || argc > 4 || !workers || !limit) {
    std::fputs("usage: weft-pipeline DIRECTORY [WORKERS [MILLISECONDS]]\n", stderr);
    return 2;
  }
  std::stop_source interrupted;
  weft::go([interrupted, signals = weft::notify_signals({SIGINT})]() mutable {
    signals.recv();
    interrupted.request_stop();
  });
  const weft::cancel_scope until_interrupted(interrupted.get_token());
  const weft::cancel_scope within_limit{std::chrono::milliseconds(*limit)};
  run_pipeline(argv[1], *workers);
} catch (const std::exception& error) {
  std::fprintf(stderr, "weft-pipeline: %s\n", error.what());
  return 1;
}
