// Two data-flow problems over the same places: registers, and the frame's words that are only ever
// loaded and stored directly.
//
//   forwards    may it hold a pointer? Yes if its value comes from an argument, a call, or a load
//               of eight bytes or more, by any arithmetic but floating-point.
//   backwards   is it live? Yes if its value will be an address, an argument or a result, or be
//               compared or stored. A copy into a dead place keeps nothing alive.
//
// A map has the places for which both hold. The types of values are not asked, because optimised
// code moves pointers as integers, vectors and doubles, and instruction selection forgets them.
//
// A function with more words than there are places reports the rest throughout. So sets have a
// fixed size, and the time is linear in the function's size.

#include "machine/pointer_analysis.hpp"

#include <llvm/ADT/PostOrderIterator.h>
#include <llvm/CodeGen/MachineFrameInfo.h>
#include <llvm/CodeGen/MachineFunction.h>
#include <llvm/CodeGen/MachineRegisterInfo.h>
#include <llvm/IR/InlineAsm.h>

#include <map>
#include <queue>

#include "machine/frame_objects.hpp"
#include "marks.hpp"
#include "target/data_flow.hpp"
#include "target/target.hpp"

namespace weft::plugin {
namespace {

using abi::place_set;
using abi::word_size;
using block = llvm::MachineBasicBlock;

/// `target::data_flow`, with memory turned into places.
struct effect {
  const llvm::MachineInstr* instruction;
  place_set needed, sources, results, overwritten;
  bool makes_pointer;

  void forwards(place_set& pointers) const {
    const bool passes = makes_pointer || !(pointers & sources).empty();
    pointers = pointers - overwritten;
    if (passes) pointers |= results;
  }

  void backwards(place_set& live) const {
    const bool wanted = !(live & results).empty();
    live = (live - overwritten) | needed;
    if (wanted) live |= sources;
  }
};

/// The stack pointer never holds a pointer to report, so going forwards its place is free to say
/// that a pointer is hidden.
constexpr unsigned hidden_place = abi::place::bank_size - 1;

/// The stack pointer's offset from the frame's top; empty if it is not known.
using stack_offset = std::optional<std::int64_t>;

class analysis {
 public:
  explicit analysis(const llvm::MachineFunction& function)
      : function_(function),
        layout_(target::layout_of(function)),
        blocks_(function.getNumBlockIDs()) {
    llvm::append_range(order_, llvm::ReversePostOrderTraversal(&function));
    for (const auto [rank, each] : llvm::enumerate(order_)) state_of(each).rank = rank;
  }

  function_pointers run() {
    // After a second return from setjmp, a word is live that no path showed to be.
    tracks_words_ = follow_stack_pointer() && !function_.exposesReturnsTwice();
    exposed_ = exposed_slots(function_, layout_, !tracks_words_);
    for (const abi::stack_slot& slot : exposed_) {
      const std::int64_t end = slot.offset + word_size * static_cast<std::int64_t>(slot.words);
      if (slot.offset % word_size == 0) exposed_ends_[end] = slot;
    }
    read_effects();
    solve_forwards();
    solve_backwards();
    return collect();
  }

 private:
  struct block_state {
    std::size_t rank = 0;
    bool reached = false;
    stack_offset stack_pointer;
    std::size_t first_effect = 0, effect_count = 0;
    /// Both are as the block is entered.
    place_set pointers, live;
  };

  block_state& state_of(const block* each) { return blocks_[each->getNumber()]; }

  llvm::MutableArrayRef<effect> effects_of(const block* each) {
    return llvm::MutableArrayRef(effects_).slice(state_of(each).first_effect,
                                                 state_of(each).effect_count);
  }

  static void advance(stack_offset& stack_pointer, const llvm::MachineInstr& instruction) {
    const stack_offset change = target::stack_pointer_change(instruction);
    stack_pointer = stack_pointer && change ? stack_offset(*stack_pointer + *change) : std::nullopt;
  }

  /// False if a block is entered with two different offsets, as the loop of a stack probe is.
  bool follow_stack_pointer() {
    // Such a frame is reached through other registers, and what is below it is reported whole.
    if (function_.getFrameInfo().hasVarSizedObjects()) return true;
    state_of(order_.front()).stack_pointer = layout_.stack_pointer_at_entry;
    for (const block* each : order_) {
      if (each->succ_empty()) continue;
      stack_offset offset = state_of(each).stack_pointer;
      for (const llvm::MachineInstr& instruction : *each) advance(offset, instruction);
      for (const block* next : each->successors()) {
        block_state& state = state_of(next);
        // The unwinder pops the arguments of the call that threw.
        const stack_offset arriving = next->isEHPad() ? layout_.stack_pointer_in_body : offset;
        if (std::exchange(state.reached, true) && state.stack_pointer != arriving) return false;
        state.stack_pointer = arriving;
      }
    }
    return true;
  }

  /// Empty if the word is reported throughout.
  std::optional<unsigned> place_of_word(std::int64_t offset) {
    const auto exposed = exposed_ends_.upper_bound(offset);
    if (exposed != exposed_ends_.end() && exposed->second.offset <= offset) return std::nullopt;
    const auto [entry, is_new] = words_.try_emplace(offset);
    if (is_new && words_.size() <= abi::place::word_count) {
      entry->second = abi::place::first_word + words_.size() - 1;
    }
    return entry->second;
  }

  struct touched_words {
    place_set partly, wholly;
    bool others = false;
  };

  touched_words words_of(const target::memory_access& access, stack_offset stack_pointer) {
    const auto fixed = layout_.fixed_registers.find(access.base);
    stack_offset base = access.base == layout_.stack_pointer ? stack_pointer : std::nullopt;
    if (access.base && fixed != layout_.fixed_registers.end()) base = fixed->second;
    if (!base || !tracks_words_) return {{}, {}, true};

    touched_words touched;
    const std::int64_t begin = *base + access.displacement;
    const std::int64_t end = begin + static_cast<std::int64_t>(access.size);
    for (std::int64_t word = begin & -word_size; word < end; word += word_size) {
      const std::optional<unsigned> place = place_of_word(word);
      touched.others |= !place;
      if (place) touched.partly.add(*place);
      if (place && word >= begin && word + word_size <= end) touched.wholly.add(*place);
    }
    return touched;
  }

  effect effect_of(const llvm::MachineInstr& instruction, stack_offset stack_pointer) {
    target::data_flow flow = target::data_flow_of(instruction);
    if (flow.load) {
      const touched_words loaded = words_of(*flow.load, stack_pointer);
      flow.sources |= loaded.partly;
      flow.makes_pointer |= loaded.others;
    }
    if (flow.store) {
      const touched_words stored = words_of(*flow.store, stack_pointer);
      flow.results |= stored.partly;
      if (flow.store_overwrites) flow.overwritten |= stored.wholly;
      flow.observes_sources |= stored.others;
    }
    if (flow.observes_sources) flow.needed |= flow.sources;
    if (instruction.isInlineAsm()) {
      const llvm::StringRef text =
          instruction.getOperand(llvm::InlineAsm::MIOp_AsmString).getSymbolName();
      if (text == mark::pointer_hidden) flow.results.add(hidden_place);
      if (text == mark::pointers_revealed) flow.overwritten.add(hidden_place);
    }
    return {&instruction, flow.needed,      flow.sources,
            flow.results, flow.overwritten, flow.makes_pointer};
  }

  void read_effects() {
    // A tail call may pass stack arguments on without touching them.
    if (tracks_words_ && function_.getFrameInfo().hasTailCall()) {
      const auto end = static_cast<std::int64_t>(target::incoming_argument_bytes(function_));
      for (std::int64_t word = 0; word < end; word += word_size) place_of_word(word);
    }
    effects_.reserve(function_.getInstructionCount());
    for (const block& each : function_) {
      block_state& state = state_of(&each);
      state.first_effect = effects_.size();
      stack_offset stack_pointer = state.stack_pointer;
      for (const llvm::MachineInstr& instruction : each) {
        if (instruction.isMetaInstruction()) continue;
        effects_.push_back(effect_of(instruction, stack_pointer));
        if (stack_pointer) advance(stack_pointer, instruction);
      }
      state.effect_count = effects_.size() - state.first_effect;
    }

    place_set outgoing;
    const std::int64_t lowest = lowest_object_offset(function_, layout_);
    for (const auto [offset, place] : words_) {
      if (place && offset >= 0) incoming_.add(*place);
      if (place && offset < lowest) outgoing.add(*place);
    }
    for (effect& each : effects_) {
      if (!each.instruction->isCall()) continue;
      each.needed |= each.instruction->isReturn() ? incoming_ : outgoing;
      each.overwritten |= outgoing;
    }
  }

  /// Visits every block, and then again those that `visit` asks for, the lowest key first.
  template <typename Order, typename Visit>
  void iterate(Visit visit) {
    std::priority_queue<std::size_t, std::vector<std::size_t>, Order> queue;
    std::vector<bool> queued(order_.size());
    const auto request = [&](const block* each) {
      const std::size_t rank = state_of(each).rank;
      if (!queued[rank]) queue.push(rank);
      queued[rank] = true;
    };
    llvm::for_each(order_, request);
    while (!queue.empty()) {
      const std::size_t rank = queue.top();
      queue.pop();
      queued[rank] = false;
      visit(order_[rank], request);
    }
  }

  place_set pointer_arguments() const {
    place_set arguments = incoming_;
    for (const auto& [reg, copy] : function_.getRegInfo().liveins()) {
      if (const auto place = target::place_of(function_, reg)) arguments.add(*place);
    }
    place_set numbers;
    for (const llvm::Argument& argument : function_.getFunction().args()) {
      if (!argument.hasAttribute(mark::number)) continue;
      const auto place = target::place_of(function_, target::register_of(function_, argument));
      if (place) numbers.add(*place);
    }
    return arguments - numbers;
  }

  void solve_forwards() {
    state_of(order_.front()).pointers = pointer_arguments();
    place_set from_unwinder;
    from_unwinder.set_field(abi::place::first_scratch, abi::place::scratch_count, UINT32_MAX);
    iterate<std::greater<>>([&](const block* each, auto request) {
      if (each->isEHPad()) state_of(each).pointers |= from_unwinder;
      place_set pointers = state_of(each).pointers;
      for (const effect& step : effects_of(each)) step.forwards(pointers);
      for (const block* next : each->successors()) {
        if ((pointers - state_of(next).pointers).empty()) continue;
        state_of(next).pointers |= pointers;
        request(next);
      }
    });
  }

  place_set live_after(const block* each) {
    place_set live;
    for (const block* next : each->successors()) live |= state_of(next).live;
    return live;
  }

  void solve_backwards() {
    iterate<std::less<>>([&](const block* each, auto request) {
      place_set live = live_after(each);
      for (const effect& step : llvm::reverse(effects_of(each))) step.backwards(live);
      if (each->isEHPad()) live = live - target::scratch_registers();
      if (std::exchange(state_of(each).live, live) != live) {
        llvm::for_each(each->predecessors(), request);
      }
    });
  }

  function_pointers collect() {
    function_pointers found{
        {}, std::move(exposed_), layout_.stack_pointer_in_body, layout_.realigned};
    found.instructions.reserve(effects_.size());
    place_set ever;
    for (const block& each : function_) {
      place_set pointers = state_of(&each).pointers;
      for (const effect& step : effects_of(&each)) {
        found.instructions.push_back({step.instruction, pointers, pointers.has(hidden_place)});
        step.forwards(pointers);
      }
      place_set live = live_after(&each);
      auto entry = found.instructions.rbegin();
      for (const effect& step : llvm::reverse(effects_of(&each))) {
        step.backwards(live);
        ever |= entry->places = entry->places & live;
        ++entry;
      }
    }
    list_words(found, ever);
    return found;
  }

  /// Lists the words that are `ever` in a map, and renumbers their places in that order.
  void list_words(function_pointers& found, const place_set& ever) const {
    std::array<unsigned, abi::place::count> renumbered;
    std::iota(renumbered.begin(), renumbered.end(), 0);
    unsigned next = abi::place::first_word;
    for (const auto [offset, place] : words_) {
      if (place && !ever.has(*place)) continue;
      found.slots.push_back({offset, 1, place.has_value()});
      if (place) renumbered[*place] = next++;
    }
    std::ranges::sort(found.slots, {}, &abi::stack_slot::offset);
    if (next == abi::place::first_word) return;
    for (instruction_pointers& at : found.instructions) {
      std::exchange(at.places, {}).for_each([&](unsigned old) { at.places.add(renumbered[old]); });
    }
  }

  const llvm::MachineFunction& function_;
  const target::frame_layout layout_;
  /// The reachable blocks, in reverse post-order.
  std::vector<const block*> order_;
  std::vector<block_state> blocks_;
  std::vector<effect> effects_;

  bool tracks_words_ = false;
  std::vector<abi::stack_slot> exposed_;
  /// The aligned ones among those, by the offset of their ends.
  std::map<std::int64_t, abi::stack_slot> exposed_ends_;
  /// The other words that instructions load and store, with no place if there are too many.
  std::map<std::int64_t, std::optional<unsigned>> words_;
  place_set incoming_;
};

}  // namespace

function_pointers find_pointers(const llvm::MachineFunction& function) {
  return analysis(function).run();
}

}  // namespace weft::plugin
