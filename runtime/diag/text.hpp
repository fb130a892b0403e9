// Text that is put together without malloc or a lock, and so in a crash too.
#pragma once

#include <cstddef>
#include <string_view>

namespace weft::detail {

/// Collects text for a file descriptor. What does not fit between two flushes is dropped.
class text {
 public:
  enum class writer : bool {
    /// Keeps the P, if there is one. Safe in a signal handler.
    direct,
    /// Goes through the gate, because the reader may be a goroutine that needs this P.
    blocking,
  };

  text(int descriptor, writer way);
  ~text();
  text(const text&) = delete;
  text& operator=(const text&) = delete;

  [[gnu::format(printf, 2, 3)]] void print(const char* format, ...);
  void append(std::string_view added);
  void flush();
  /// Why the last write that failed did so; zero if none has.
  [[nodiscard]] int error() const { return error_; }

 private:
  int descriptor_;
  writer way_;
  char* begin_;
  std::size_t capacity_;
  std::size_t size_ = 0;
  int error_ = 0;
};

}  // namespace weft::detail
