// A goroutine may be stopped between any two instructions of this file too. That is harmless
// because its free cells hang from a thread_local, which is a root, and because the collector
// follows both words of a cell whatever its kind says so far.

#include "heap.hpp"

#include <array>
#include <atomic>
#include <string>
#include <utility>
#include <vector>
#include <weft/attributes.hpp>

namespace lisp {
namespace {

constexpr std::size_t cells_in_batch = 64;
constexpr std::int64_t poison = 0x7ead'dead'dead'dead;

/// A root may point just past its object, and that is still inside the slot.
struct slot {
  cell object;
  bool marked;
};

std::vector<slot> slots;
/// Lists of free cells, through `rest`. Only the collector changes the vector.
std::vector<cell*> batches;
std::atomic<std::size_t> batches_taken;
std::vector<slot*> unscanned;
heap_counts totals;

thread_local cell* own_free_cells;

void mark(const void* word) {
  const std::size_t index =
      (reinterpret_cast<std::uintptr_t>(word) - reinterpret_cast<std::uintptr_t>(slots.data())) /
      sizeof(slot);
  if (index >= slots.size() || slots[index].marked) return;
  slots[index].marked = true;
  unscanned.push_back(&slots[index]);
}

void sweep() {
  batches.clear();
  batches_taken = 0;
  cell* batch = nullptr;
  std::size_t free = 0;
  for (slot& each : slots) {
    if (each.marked) {
      each.marked = false;
      continue;
    }
    totals.freed += each.object.type != kind::freed ? 1 : 0;
    each.object = {.type = kind::freed, .integer = poison, .rest = batch};
    batch = &each.object;
    if (++free % cells_in_batch == 0) batches.push_back(std::exchange(batch, nullptr));
  }
  if (batch != nullptr) batches.push_back(batch);
}

/// Between the two steps the batch is known only by its index, so no stop may come there.
WEFT_NOPREEMPT bool take_batch() {
  const std::size_t index = batches_taken++;
  if (index < batches.size()) own_free_cells = batches[index];
  return own_free_cells != nullptr;
}

[[gnu::noinline]] void refill() {
  if (take_batch()) return;
  weft::stop_the_world([](const weft::world& world) {
    // Several goroutines run out at once, and only the first need collect.
    if (take_batch()) return;
    collect(world);
    if (!take_batch()) throw error("out of memory");
  });
}

}  // namespace

void create_heap(std::size_t cells) {
  slots.resize(cells);
  sweep();
}

cell* make(kind type, cell* first, cell* rest) {
  if (own_free_cells == nullptr) refill();
  cell* made = own_free_cells;
  own_free_cells = made->rest;
  *made = {.type = type, .first = first, .rest = rest};
  return made;
}

cell* make_atom(kind type, std::int64_t integer) {
  cell* made = make(type, nullptr, nullptr);
  made->integer = integer;
  return made;
}

void collect(const weft::world& world) {
  ++totals.collections;
  world.for_each_root([](void* word) {
    ++totals.roots;
    mark(word);
  });
  while (!unscanned.empty()) {
    const cell& reached = unscanned.back()->object;
    unscanned.pop_back();
    mark(reached.first);
    mark(reached.rest);
  }
  sweep();
}

heap_counts counts() { return totals; }

cell& expect(cell* value, kind type) {
  if (value != nullptr && value->type == type) return *value;
  constexpr std::array names = {"a freed cell", "a number",  "a symbol",
                                "a pair",       "a closure", "a primitive"};
  throw error(std::string("expected ") + names[static_cast<int>(type)] + ", found " +
              (value != nullptr ? names[static_cast<int>(value->type)] : "the empty list"));
}

}  // namespace lisp
