// Small programs that keep the only pointer to a cell in each place where optimised code may. Each
// gives a number that depends on all its cells, and a freed cell would change it or throw.
#pragma once

#include <alloca.h>

#include <array>
#include <bit>
#include <cstdarg>
#include <cstdlib>
#include <cstring>
#include <utility>
#include <weft/weft.hpp>

#include "../../../../../samples/lisp/evaluate.hpp"
#include "../../../../../samples/lisp/syntax.hpp"
#include "basics.h"

namespace subjects {

using lisp::car;
using lisp::cdr;
using lisp::cell;
using lisp::cons;
using lisp::number;
using lisp::value_of;

/// Keeps the optimiser from computing the answers.
inline volatile int three = 3;

[[gnu::noinline]] inline long sum_of(cell* const* cells, int count) {
  long sum = 0;
  for (int index = 0; index < count; ++index) sum = 3 * sum + value_of(cells[index]);
  return sum;
}

// Each frame keeps a cell in a preserved register, which the next one saves, across segments.
[[gnu::noinline]] inline long descend(int depth) {
  if (depth == 0) return 0;
  cell* own = number(depth);
  const long below = descend(depth - 1);
  return 2 * below + value_of(own);
}

inline long preserved_registers() { return descend(8 * three); }

inline long call_free_loop() {
  cell* list = nullptr;
  for (int index = 0; index < 2 * three; ++index) list = cons(number(index), list);
  long sum = 0;
  for (; list != nullptr; list = list->rest) sum = 5 * sum + list->first->integer;
  return sum;
}

template <typename... Cells>
[[gnu::noinline]] long weigh(Cells... cells) {
  long sum = value_of(number(1));
  ((sum = 3 * sum + value_of(cells)), ...);
  return sum;
}

// More than there are registers for: spills in the caller, and arguments on the stack.
inline long spills_and_stack_arguments() {
  return []<int... Index>(std::integer_sequence<int, Index...>) {
    return weigh(number(Index + three)...);
  }(std::make_integer_sequence<int, 12>());
}

// NOLINTNEXTLINE(modernize-avoid-variadic-functions)
[[gnu::noinline]] inline long weigh_list(int count, ...) {
  std::va_list cells;
  va_start(cells, count);
  long sum = value_of(number(1));
  while (count-- > 0) sum = 3 * sum + value_of(va_arg(cells, cell*));
  va_end(cells);
  return sum;
}

inline long variadic() {
  return weigh_list(7, number(1), number(2), number(3), number(4), number(5), number(6), number(7));
}

inline long integer_and_back() { return value_of(lisp::disguise(number(three))); }

inline volatile std::uintptr_t key = 0x1234'5678'9abc'def0;

inline long integer_across_calls_and_loops() {
  const std::uintptr_t hidden = reinterpret_cast<std::uintptr_t>(number(7)) ^ key;
  long sum = value_of(number(1));
  for (int index = 0; index < three; ++index) sum = 3 * sum + three;
  return sum + value_of(reinterpret_cast<cell*>(hidden ^ key));
}

[[gnu::noinline]] inline std::uintptr_t tagged(long value) {
  return reinterpret_cast<std::uintptr_t>(number(value)) | 1U;
}

inline long tagged_words() {
  const std::uintptr_t first = tagged(three);
  const std::uintptr_t second = tagged(5);
  return 7 * value_of(reinterpret_cast<cell*>(first - 1)) +
         value_of(reinterpret_cast<cell*>(second - 1));
}

inline long byte_buffer() {
  alignas(cell*) unsigned char bytes[3 * sizeof(void*)];
  for (int index = 0; index < three; ++index) {
    const void* stored = number(index + 1);
    std::memcpy(bytes + index * sizeof stored, static_cast<const void*>(&stored), sizeof stored);
  }
  long sum = value_of(number(1));
  for (int index = 0; index < three; ++index) {
    void* loaded = nullptr;
    std::memcpy(static_cast<void*>(&loaded), bytes + index * sizeof loaded, sizeof loaded);
    sum = 3 * sum + value_of(static_cast<cell*>(loaded));
  }
  return sum;
}

#ifdef __AVX512F__
inline constexpr int lane_count = 8;
#else
inline constexpr int lane_count = 4;
#endif
using row = std::array<cell*, lane_count>;

// For a moment, one side's pointers are only in vector registers.
[[gnu::noinline]] inline void exchange(row& left, row& right) {
  using lanes [[gnu::vector_size(sizeof(row)), gnu::aligned(8), gnu::may_alias]] = std::uintptr_t;
  const lanes held = *reinterpret_cast<volatile lanes*>(&left);
#ifdef __AVX512F__
  // That leaves it only the upper sixteen.
  asm volatile("" ::
                   : "xmm0", "xmm1", "xmm2", "xmm3", "xmm4", "xmm5", "xmm6", "xmm7", "xmm8", "xmm9",
                     "xmm10", "xmm11", "xmm12", "xmm13", "xmm14", "xmm15");
#endif
  *reinterpret_cast<volatile lanes*>(&left) = *reinterpret_cast<lanes*>(&right);
  *reinterpret_cast<volatile lanes*>(&right) = held;
}

inline long vector_registers() {
  row left;
  row right;
  for (int index = 0; index < lane_count; ++index) {
    left[index] = number(index);
    right[index] = number(index + three);
  }
  exchange(left, right);
  return sum_of(left.data(), lane_count) - 2 * sum_of(right.data(), lane_count);
}

// The optimiser would like to keep only `bytes - low - 1`, which is far outside the cell.
[[gnu::noinline]] inline long sum_bytes(const unsigned char* bytes, long low, long high) {
  long sum = 0;
  for (long index = low + 1; index <= high; ++index) sum = 3 * sum + bytes[index - low - 1];
  return sum;
}

inline long derived_pointer() {
  const long low = 1'000'000L * three;
  const auto* bytes = reinterpret_cast<unsigned char*>(&number(0x0102'0304'0506'0708)->integer);
  return sum_bytes(bytes, low, low + 8);
}

// The back end would like to compute `bytes - back` first, and to overwrite `bytes` with it.
[[gnu::noinline]] inline long byte_before(const unsigned char* bytes, long back) {
  return bytes[3'000'002 - back];
}

[[gnu::noinline]] inline const unsigned char* advance(const unsigned char* bytes, long first,
                                                      long second, long third) {
  return bytes + (first - (3 * second + third));
}

inline long reordered_sums() {
  const long far = 1'000'000L * three;
  const auto bytes = [] { return reinterpret_cast<unsigned char*>(&number(0x03'0201)->integer); };
  const long first = byte_before(bytes(), far);
  return 7 * first + *advance(bytes(), 4 * far + 1, far, far);
}

[[gnu::noinline]] inline double boxed(long value) { return std::bit_cast<double>(number(value)); }

inline long pointers_in_doubles() {
  const double first = boxed(three);
  const double second = boxed(5);
  return 7 * value_of(std::bit_cast<cell*>(first)) + value_of(std::bit_cast<cell*>(second));
}

inline long packed_structure() {
  struct [[gnu::packed]] {
    char tag;
    cell* value;
  } record{1, number(three)};
  escape(&record);
  const long other = value_of(number(1));
  return other + value_of(record.value);
}

inline long dynamic_frames() {
  long sum = 0;
  // The second is too large for the segment.
  for (const int room : {three + 0, 100 * three}) {
    auto** cells = static_cast<cell**>(alloca(room * sizeof(void*)));
    for (int index = 0; index < three; ++index) cells[index] = number(room + index);
    sum += sum_of(cells, three);
  }
  return sum;
}

inline long realigned_frame() {
  alignas(64) std::array cells{number(1), number(2), number(3), number(4)};
  return sum_of(cells.data(), 4);
}

inline thread_local cell* own_cell;

inline long thread_local_variable() {
  own_cell = number(three);
  const long other = descend(three);
  return other + value_of(std::exchange(own_cell, nullptr));
}

inline long channel_buffer() {
  const weft::chan<cell*> cells(2);
  cells.send(number(1));
  cells.send(number(three));
  const long first = value_of(*cells.recv());
  return 5 * first + value_of(*cells.recv());
}

// The cell in a preserved register is known only to the gate's record.
inline long foreign_callback() {
  cell* kept = number(9);
  std::array<int, 3> order{three, 1, 2};
  std::qsort(order.data(), order.size(), sizeof(int), [](const void* left, const void* right) {
    cell* boxed = number(*static_cast<const int*>(left));
    return static_cast<int>(value_of(boxed) - value_of(number(*static_cast<const int*>(right))));
  });
  return 10 * value_of(kept) + order[0];
}

[[gnu::noinline]] __attribute__((preserve_most)) inline void count_call() { three = three; }

inline long preserving_convention() {
  const auto use = [](cell* left, cell* right) __attribute__((noinline)) {
    count_call();
    return 3 * left->integer + right->integer;
  };
  return use(number(1), number(three));
}

inline void read_program() {
  own_cell =
      cons(lisp::read("(cdr ((lambda (n) (disguised-cons n n)) 7))"), lisp::standard_environment());
}

inline long interpreter() {
  cell* prepared = std::exchange(own_cell, nullptr);
  return value_of(lisp::evaluate_all(car(prepared), cdr(prepared)));
}

struct subject {
  const char* name;
  long (*run)();
  /// What would take too long to step through.
  void (*prepare)() = [] {};
};

inline constexpr auto all = std::to_array<subject>({
    {"preserved_registers", preserved_registers},
    {"call_free_loop", call_free_loop},
    {"spills_and_stack_arguments", spills_and_stack_arguments},
    {"variadic", variadic},
    {"integer_and_back", integer_and_back},
    {"integer_across_calls_and_loops", integer_across_calls_and_loops},
    {"tagged_words", tagged_words},
    {"byte_buffer", byte_buffer},
    {"vector_registers", vector_registers},
    {"derived_pointer", derived_pointer},
    {"reordered_sums", reordered_sums},
    {"pointers_in_doubles", pointers_in_doubles},
    {"packed_structure", packed_structure},
    {"dynamic_frames", dynamic_frames},
    {"realigned_frame", realigned_frame},
    {"thread_local_variable", thread_local_variable},
    {"channel_buffer", channel_buffer},
    {"foreign_callback", foreign_callback},
    {"preserving_convention", preserving_convention},
    {"interpreter", interpreter, read_program},
});

}  // namespace subjects
