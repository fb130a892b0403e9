// How memory that is on no goroutine's stack comes to be among the roots of a stopped world.
#pragma once

#include <cstddef>
#include <memory>
#include <type_traits>

#include "weft/detail/support.hpp"

namespace weft::detail {

class root_sink;

/// An entry in the runtime's list of such memory.
struct root_source {
  const void* begin = nullptr;
  std::size_t size = 0;
  /// If set, it is called instead, to report just the part that is in use.
  void (*report)(const root_source& self, root_sink& sink) = nullptr;
  root_source* next = nullptr;
  root_source* previous = nullptr;
};

/// Makes the aligned words of a range roots, for as long as it lives.
class root_range {
 public:
  WEFT_API root_range(const void* begin, std::size_t size) noexcept;
  WEFT_API ~root_range();
  root_range(const root_range&) = delete;
  root_range& operator=(const root_range&) = delete;

 private:
  root_source source_;
};

template <typename Value>
root_range roots_in(const Value& value) noexcept {
  if constexpr (std::is_function_v<Value>) {
    return {nullptr, 0};
  } else {
    // NOLINTNEXTLINE(bugprone-sizeof-expression): the value may well be a pointer.
    return {const_cast<const std::remove_cv_t<Value>*>(std::addressof(value)), sizeof(Value)};
  }
}

}  // namespace weft::detail
