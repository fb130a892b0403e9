// Every kind of frame is unwound by its entry in .eh_frame, with three exceptions. A checkpoint
// gives back all the registers. A failed stack check stands for the function that has yet to run.
// And the foreign frames above a callback are skipped by way of the gate's record, so they need no
// unwind tables.
//
// A frozen thread is still running, and a longjmp in it may leave stale records. So every address
// is checked against the goroutine's stacks before it is read, and a walk may end up lost.

#include "world/stack_walk.hpp"

#include <bit>

#include "world/map_lookup.hpp"

namespace weft::detail {
namespace {

bool look_up(std::uintptr_t address, bool interrupted, code_place& place) {
  const std::optional<located_function> function = find_function(address);
  if (!function) return false;
  const std::uint64_t offset = address - function->begin;
  const std::optional<abi::frame_rules> rules =
      abi::read_frame_rules(function->description, offset);
  if (!rules) return false;

  const bool in_runtime = is_runtime_code(address);
  place = {.address = address, .function = function->begin, .rules = *rules, .pointers = {}};
  if (const std::optional<abi::function_map> map = map_of(*function)) {
    place.kind = in_runtime ? code_kind::runtime : code_kind::managed;
    const auto unsafe = interrupted ? map->unsafe_at(offset) : std::nullopt;
    place.has_map =
        unsafe != abi::unsafe_reason::stack_check && unsafe != abi::unsafe_reason::inline_assembly;
    place.flags = map->flags;
    place.pointers = abi::pointer_table(*map).at(offset);
  } else if (in_runtime) {
    place.kind = code_kind::assembly;
  }
  return true;
}

}  // namespace

bool place_cache::find(std::uintptr_t address, bool interrupted, code_place& place) {
  constexpr std::uint64_t golden_ratio = 0x9e37'79b9'7f4a'7c15;
  entry& cached = entries_[address * golden_ratio >> (64 - std::countr_zero(entries_.size()))];
  if (cached.generation != generation_ || cached.place.address != address || address == 0 ||
      cached.interrupted != interrupted) {
    if (!look_up(address, interrupted, cached.place)) return false;
    cached.generation = generation_;
    cached.interrupted = interrupted;
  }
  place = cached.place;
  return true;
}

stack_walk::stack_walk(const position& where, place_cache* cache)
    : frame_(where.frame),
      stack_(where.stack),
      home_(where.stack),
      system_begin_(where.system_begin),
      system_end_(where.system_end),
      cache_(cache),
      lost_(where.behind_gate && !stack_->contains(frame_.stack_pointer())) {
  if (!lost_ && is_on_system_stack(frame_.stack_pointer())) system_begin_ = frame_.stack_pointer();
}

bool stack_walk::next() {
  lost_ = lost_ || (top_ != 0 && !leave_frame());
  if (lost_ || landmark_at(frame_.address) == landmark::goroutine_entry) return false;
  lost_ = !enter_frame();
  return !lost_;
}

bool stack_walk::is_near_top(std::uintptr_t address) const {
  if (!is_on_system_stack(top_)) return home_->contains(address);
  return address >= system_begin_ - red_zone_size && is_on_system_stack(address);
}

/// For an address on the system stack, the segment stays as it is.
const segment* stack_walk::segment_with(std::uintptr_t address) const {
  if (is_on_system_stack(address)) return address >= system_begin_ ? stack_ : nullptr;
  const segment* found = stack_;
  while (found != nullptr && !found->contains(address)) found = found->previous;
  return found;
}

bool stack_walk::enter_frame() {
  if (landmark_at(frame_.address) == landmark::checkpoint) frame_ = frame_at_checkpoint(frame_);
  if (landmark_at(frame_.address) == landmark::stack_check) frame_ = frame_at_stack_check(frame_);
  const std::uintptr_t bottom = frame_.stack_pointer();
  const segment* stack = segment_with(bottom);
  if (stack == nullptr) return false;
  stack_ = stack;
  if (is_on_system_stack(bottom)) system_begin_ = bottom;

  const std::uintptr_t address = frame_.address - (frame_.interrupted ? 0 : 1);
  const bool found = cache_ != nullptr ? cache_->find(address, frame_.interrupted, place_)
                                       : look_up(address, frame_.interrupted, place_);
  if (!found || place_.rules.top_register >= frame_.registers.size()) return false;
  top_ = frame_.registers[place_.rules.top_register] + place_.rules.top_offset;
  home_ = segment_with(top_);
  if (home_ == nullptr) return false;
  // On any one stack, a walk only goes up.
  return home_ != stack_ || is_on_system_stack(top_) != is_on_system_stack(bottom) || top_ > bottom;
}

bool stack_walk::enter_gate(std::uintptr_t record) {
  if (stack_->previous == nullptr) return false;
  stack_ = stack_->previous;
  system_begin_ = record;
  frame_ = frame_of_gate(*reinterpret_cast<const gate_record*>(record));
  return stack_->contains(frame_.stack_pointer());
}

bool stack_walk::leave_frame() {
  if (landmark_at(frame_.address) == landmark::growth && stack_->outer_was_foreign) {
    if (const std::uintptr_t record = stack_->outer_system_top) return enter_gate(record);
  }

  cpu_frame caller = frame_;
  // The runtime's assembly keeps what its caller expects it to.
  const bool keeps_all = place_.kind == code_kind::assembly
                             ? frame_.known == register_set::all
                             : (place_.flags & abi::function_flag::preserves_scratch) != 0;
  if (!keeps_all) caller.known &= register_set::preserved;
  if (!keeps_all && place_.kind == code_kind::managed) caller.vectors = nullptr;
  caller.interrupted = false;
  caller.address = 0;
  constexpr std::uint64_t recoverable = (std::uint64_t{2} << dwarf_return_address) - 1;
  for (std::uint64_t rest = place_.rules.saved & recoverable; rest != 0; rest &= rest - 1) {
    const auto number = static_cast<unsigned>(std::countr_zero(rest));
    const std::uintptr_t slot = top_ + place_.rules.saved_at[number];
    if (!is_near_top(slot)) return false;
    const std::uintptr_t value = *reinterpret_cast<const std::uintptr_t*>(slot);
    if (number == dwarf_return_address) {
      caller.address = value;
    } else {
      caller.registers[number] = value;
      caller.known |= 1U << number;
    }
  }
  caller.registers[dwarf_stack_pointer] = top_;
  frame_ = caller;
  return true;
}

std::uintptr_t find_culprit(const position& where) {
  constexpr std::uint64_t holding = abi::function_flag::nosplit | abi::function_flag::nopreempt;
  std::uintptr_t found = 0;
  for (stack_walk walk(where); walk.next();) {
    const code_place& place = walk.place();
    if (place.kind == code_kind::managed && (found == 0 || (place.flags & holding) != 0)) {
      found = place.address;
    }
  }
  return found;
}

}  // namespace weft::detail
