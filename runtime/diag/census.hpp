// The goroutine dump: every goroutine, sorted into groups of those that are alike.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "os/system_call.hpp"

namespace weft::detail {

class place_cache;
class standstill;
class text;
struct goroutine;
struct position;

/// It has memory of its own and takes no lock, so it is safe in a standstill and in a crash.
class census {
 public:
  census() = default;
  ~census();
  census(const census&) = delete;
  census& operator=(const census&) = delete;

  /// Notes every goroutine. The caller's own is at `own`, or is left out if that is null.
  void take(const standstill& still, const position* own);

  [[nodiscard]] std::size_t size() const { return goroutines_; }

  /// The largest group comes first. Symbols take long to read, so do this after the standstill.
  void print(text& output);

 private:
  struct group;
  struct chunk;

  template <typename Element>
  std::span<Element> allocate(std::size_t count);
  void add(const goroutine& added, const position* where, bool is_foreign);

  chunk* memory_ = nullptr;
  std::span<group*> buckets_;
  std::size_t groups_ = 0;
  std::size_t goroutines_ = 0;
  nanoseconds now_ = 0;
  place_cache* cache_ = nullptr;
};

/// Prints a goroutine's identifier, and its name if it has one.
void print_identity(text& output, std::uint64_t id, const char* name);

}  // namespace weft::detail
