// The roots in a goroutine's registers and frames. A frame is reported by its map if it has one at
// that instruction, and otherwise whole.

#include <algorithm>
#include <bit>
#include <cstring>

#include "sched/roots.hpp"
#include "world/stack_roots.hpp"
#include "world/stack_walk.hpp"

namespace weft::detail {
namespace {

class stack_reporter {
 public:
  stack_reporter(const position& where, place_cache& cache, root_sink& sink)
      : where_(where), walk_(where, &cache), sink_(sink) {}

  void report(scan kind) {
    for (bool innermost = true; walk_.next(); innermost = false) {
      const code_place& place = walk_.place();
      if (kind == scan::conservative && innermost) add_registers(register_set::all, 0);
      if (place.kind == code_kind::assembly) {
        add_assembly_frame();
      } else if (kind == scan::conservative) {
        if (frame().interrupted) add_registers(register_set::all, vector_set::all);
        add_frame_up_to(walk_.top(), frame().interrupted);
      } else if (place.has_map) {
        add_mapped_frame(place);
      } else {
        add_registers(register_set::all, vector_set::all);
        if (place.kind == code_kind::foreign && frame().interrupted) add_sums_of_registers();
        // Only a signal leaves a frame with no map, and a red zone in use.
        add_frame_up_to(walk_.top(), innermost);
      }
    }
    if (walk_.is_lost()) add_all_that_is_left();
  }

 private:
  [[nodiscard]] const cpu_frame& frame() const { return walk_.frame(); }

  void add_registers(std::uint32_t general, std::uint32_t vectors) {
    for (std::uint32_t rest = general & frame().known; rest != 0; rest &= rest - 1) {
      sink_.add(frame().registers[std::countr_zero(rest)]);
    }
    if (frame().vectors == nullptr) return;
    for (std::uint32_t rest = vectors; rest != 0; rest &= rest - 1) {
      for (const std::uintptr_t lane : lanes_of(frame().vectors, std::countr_zero(rest))) {
        sink_.add(lane);
      }
    }
  }

  /// memcmp and its kin step through two buffers with one pointer and the distance between them.
  void add_sums_of_registers() {
    for (std::uint32_t first = register_set::scratch & frame().known; first != 0;) {
      const std::uintptr_t term = frame().registers[std::countr_zero(first)];
      first &= first - 1;
      for (std::uint32_t rest = first; rest != 0; rest &= rest - 1) {
        sink_.add(term + frame().registers[std::countr_zero(rest)]);
      }
    }
  }

  void add_word(std::uintptr_t address) {
    if (!walk_.is_near_top(address)) return;
    std::uintptr_t word = 0;
    std::memcpy(&word, reinterpret_cast<const void*>(address), sizeof word);
    sink_.add(word);
  }

  /// From the stack pointer to `end`, which is near the frame's top.
  void add_frame_up_to(std::uintptr_t end, bool red_zone) {
    std::uintptr_t begin = frame().stack_pointer() - (red_zone ? red_zone_size : 0);
    if (!walk_.is_near_top(end)) return;
    if (!walk_.is_on_system_stack(end)) {
      const segment* each = &walk_.stack();
      for (; each != &walk_.home(); each = each->previous) {
        sink_.add_between(each->contains(begin) ? begin : each->bottom(), each->top());
      }
      if (!each->contains(begin)) begin = each->bottom();
    }
    sink_.add_between(begin, end);
  }

  void add_mapped_frame(const code_place& place) {
    const abi::pointer_map& map = place.pointers;
    add_registers(map.general_registers(), map.vector_registers());
    map.for_each_word(walk_.top(), [&](std::uintptr_t address) { add_word(address); });
    if ((place.flags & abi::function_flag::dynamic_frame) != 0) {
      add_frame_up_to(map.address_of(walk_.top(), map.dynamic_area_end()), false);
    }
    // A rare convention keeps the caller's vector registers here, as wide as AVX makes them.
    for (std::uint64_t rest = place.rules.saved >> dwarf_first_vector; rest != 0;
         rest &= rest - 1) {
      const std::int32_t offset = place.rules.saved_at[dwarf_first_vector + std::countr_zero(rest)];
      for (int lane = 0; lane < 4; ++lane) add_word(walk_.top() + offset + lane * abi::word_size);
    }
  }

  /// The caller's map cannot say what a gate or a growth frame is carrying, since the call may have
  /// reached it through any number of tail calls.
  void add_assembly_frame() {
    const std::uintptr_t bottom = frame().stack_pointer();
    if (landmark_at(frame().address) == landmark::growth) {
      if (frame().interrupted) add_registers(register_set::results, vector_set::results);
      sink_.add_between(bottom, std::min(bottom + copied_bytes(), walk_.stack().top()));
    } else if (!walk_.is_on_system_stack(bottom)) {
      add_registers(register_set::arguments, frame().interrupted ? vector_set::arguments : 0);
    } else if (landmark_at(frame().address) == landmark::none) {
      // A slow path's scratch registers, or a gate's record.
      sink_.add_between(bottom, bottom + sizeof(gate_record));
      add_word(frame().registers[dwarf_frame_pointer] - abi::word_size);
      add_word(frame().registers[dwarf_frame_pointer] - 2 * abi::word_size);
    }
  }

  /// The stack arguments that a growth frame has copied.
  [[nodiscard]] std::uint64_t copied_bytes() const {
    const std::uintptr_t growth = frame().registers[dwarf_frame_pointer];
    if (!walk_.is_near_top(growth)) return 0;
    return reinterpret_cast<const growth_frame*>(growth)->argument_bytes;
  }

  void add_all_that_is_left() {
    add_registers(register_set::all, vector_set::all);
    sink_.add_between(walk_.system_begin(), where_.system_end);
    const segment* each = &walk_.stack();
    // An unwinder may have given up segments whose frames still hold their callers' registers.
    if (!where_.behind_gate && walk_.is_on_system_stack(where_.frame.stack_pointer())) {
      while (each->next != nullptr) each = each->next;
    }
    const std::uintptr_t lowest = frame().stack_pointer() - red_zone_size;
    for (; each != nullptr; each = each->previous) {
      sink_.add_between(each->contains(lowest) ? lowest : each->bottom(), each->top());
    }
  }

  const position& where_;
  stack_walk walk_;
  root_sink& sink_;
};

}  // namespace

void report_stack(const position& where, scan kind, place_cache& cache, root_sink& sink) {
  stack_reporter(where, cache, sink).report(kind);
}

}  // namespace weft::detail
