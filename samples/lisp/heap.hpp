// A mark-sweep heap whose only roots are those that Weft reports. Code that uses it keeps plain
// pointers in locals: there are no handles, no shadow stack and no safe-point polls.
#pragma once

#include <cstddef>
#include <cstdint>
#include <stdexcept>
#include <weft/world.hpp>

namespace lisp {

enum class kind : std::uint8_t { freed, number, symbol, pair, closure, primitive };

/// Null is the empty list.
struct cell {
  kind type;
  union {
    cell* first;
    /// A number's value, or the index of a symbol or a primitive.
    std::int64_t integer;
  };
  cell* rest;
};

struct error : std::runtime_error {
  using runtime_error::runtime_error;
};

/// Call once, before anything else here.
void create_heap(std::size_t cells);

/// Any goroutine may call these. They collect when the heap is full, and throw if it stays so.
cell* make(kind type, cell* first, cell* rest);
cell* make_atom(kind type, std::int64_t integer);

/// Frees and poisons every cell that the roots do not lead to.
void collect(const weft::world& world);

struct heap_counts {
  std::uint64_t collections = 0;
  std::uint64_t roots = 0;
  std::uint64_t freed = 0;
};
/// Call while nothing else uses the heap.
heap_counts counts();

/// Throws unless the cell is of that kind.
cell& expect(cell* value, kind type);

inline cell* cons(cell* first, cell* rest) { return make(kind::pair, first, rest); }
inline cell* number(std::int64_t value) { return make_atom(kind::number, value); }
inline cell* car(cell* pair) { return expect(pair, kind::pair).first; }
inline cell* cdr(cell* pair) { return expect(pair, kind::pair).rest; }
inline std::int64_t value_of(cell* number) { return expect(number, kind::number).integer; }

}  // namespace lisp
