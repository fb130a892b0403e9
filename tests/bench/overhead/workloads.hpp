// Ordinary C++ that knows nothing of Weft, built with the plugin and without to find its price.
// Each workload returns a checksum, on which the two builds must agree.
#pragma once

#include <cstdint>
#include <random>

namespace bench {

// containers.cpp
std::uint64_t sort_strings();
std::uint64_t ordered_map();
std::uint64_t hashed_map();
std::uint64_t allocate_trees();

// calls.cpp
std::uint64_t virtual_dispatch();
std::uint64_t call_libm();
std::uint64_t use_thread_local();
std::uint64_t recursive_fibonacci();

// text.cpp
std::uint64_t match_regex();
std::uint64_t use_iostreams();

// json.cpp
std::uint64_t round_trip_json();

// eigen.cpp
std::uint64_t solve_with_eigen();

/// The same numbers in every run, so that checksums can be compared.
inline std::minstd_rand repeatable_random() {
  return std::minstd_rand(1);  // NOLINT(bugprone-random-generator-seed)
}

}  // namespace bench
