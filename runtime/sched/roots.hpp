// Collecting roots, and the list of memory that holds them apart from goroutines.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "weft/detail/roots.hpp"
#include "weft/world.hpp"

namespace weft::detail {

/// Passes non-null words to the program, a batch at a time.
class root_sink {
 public:
  explicit root_sink(word_callback receiver) : receiver_(receiver) {}

  void add(std::uintptr_t word) {
    if (word == 0) return;
    words_[count_++] = reinterpret_cast<void*>(word);
    if (count_ == words_.size()) flush();
  }

  /// Adds the aligned words that lie wholly inside a range.
  void add_between(std::uintptr_t begin, std::uintptr_t end);
  void add_range(const void* begin, std::size_t size) {
    const auto address = reinterpret_cast<std::uintptr_t>(begin);
    add_between(address, address + size);
  }

  /// Runs the program's code.
  void flush();

 private:
  word_callback receiver_;
  std::size_t count_ = 0;
  std::array<void*, 128> words_;
};

/// Any thread may call these two at any time. They wait while the source is being reported.
void add_root_source(root_source& source);
void remove_root_source(root_source& source);

/// For a plain thread that blocks.
class scoped_root_source {
 public:
  explicit scoped_root_source(const root_source& source);
  ~scoped_root_source();
  scoped_root_source(const scoped_root_source&) = delete;
  scoped_root_source& operator=(const scoped_root_source&) = delete;

 private:
  root_source source_;
};

/// For the child of a fork, which will reuse the stacks of the parent's other threads.
void forget_scoped_root_sources();

void report_root_sources(root_sink& sink);

}  // namespace weft::detail
