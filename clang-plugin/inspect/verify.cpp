#include "verify.hpp"

#include <llvm/Support/Endian.h>
#include <llvm/Support/FormatVariadic.h>
#include <llvm/Support/WithColor.h>

#include <algorithm>
#include <array>
#include <deque>
#include <optional>
#include <utility>
#include <vector>

#include "disassembler.hpp"
#include "report.hpp"
#include "weft/abi/layout.h"
#include "weft/abi/pointer_table.hpp"

namespace weft::inspect {
namespace {

namespace flag = abi::function_flag;

class verifier {
 public:
  verifier(llvm::raw_ostream& out, const function& subject)
      : out_(out), subject_(subject), code_(disassemble(subject)), unsafe_(code_.size()) {}

  /// The number of mismatches.
  std::size_t run() {
    check_unsafe_ranges();
    check_pointer_table();
    check_trailer();
    check_stack_check();
    check_frame();
    if (subject_.map.has(flag::nosplit | flag::nopreempt | flag::runtime)) {
      check_wholly_unsafe();
    } else {
      check_loops();
    }
    return mismatches_;
  }

 private:
  void report(std::uint64_t offset, const llvm::Twine& problem) {
    llvm::WithColor(out_, llvm::raw_ostream::RED) << "mismatch: ";
    out_ << llvm::formatv("{0} at +{1:x}: {2}\n", title_of(subject_), offset, problem.str());
    ++mismatches_;
  }

  /// The index of the first instruction at or after `offset`.
  std::size_t index_of(std::uint64_t offset) const {
    return std::ranges::lower_bound(code_, offset, {}, &instruction::offset) - code_.begin();
  }

  void check_boundary(std::uint64_t offset, const char* what) {
    const std::size_t index = index_of(offset);
    if (offset != (index < code_.size() ? code_[index].offset : subject_.code.size())) {
      report(offset, what + llvm::Twine(" inside an instruction"));
    }
  }

  void check_unsafe_ranges() {
    subject_.map.for_each_unsafe_range([&](const abi::unsafe_range& range) {
      check_boundary(range.begin, "an unsafe range begins");
      check_boundary(range.end, "an unsafe range ends");
      for (std::size_t index = index_of(range.begin); index < index_of(range.end); ++index) {
        unsafe_[index] = range.reason;
      }
    });
  }

  void check_pointer_table() {
    const abi::pointer_table table(subject_.map);
    table.for_each_row([&](std::uint64_t begin, std::uint64_t, const abi::pointer_map&) {
      check_boundary(begin, "a pointer map begins");
    });
    table.at(0).for_each_listed_slot([&](const abi::stack_slot& slot) {
      if (-slot.offset > static_cast<std::int64_t>(subject_.map.frame_size)) {
        report(0, llvm::formatv("the stack slot at {0} is outside the frame", slot.offset));
      }
    });
  }

  void check_trailer() {
    constexpr auto opcode = std::to_array<std::uint8_t>({WEFT_ABI_TRAILER_OPCODE});
    constexpr std::size_t field = sizeof(std::int32_t);
    const std::size_t size = subject_.code.size();
    const auto trailer = subject_.code.last(std::min(size, opcode.size() + field));
    std::optional<location> record;
    if (trailer.size() == opcode.size() + field &&
        std::ranges::equal(trailer.first(opcode.size()), opcode)) {
      const relocation* fixup = subject_.file->relocation_in(subject_.start + (size - field), 1);
      record = fixup != nullptr && fixup->target
                   ? *fixup->target + field
                   : subject_.start + size +
                         static_cast<std::int32_t>(
                             llvm::support::endian::read32le(trailer.last(field).data()));
    }
    if (record != subject_.record) {
      report(size - trailer.size(), "the function does not end with a pointer to its record");
    }
  }

  /// The frame size that the prologue's check makes room for; empty if it has none.
  std::optional<std::uint64_t> read_stack_check() {
    std::uint64_t excess = 0;
    for (std::size_t index = 0; index + 1 < code_.size(); ++index) {
      const instruction& step = code_[index];
      if (step.compares_with_guard && code_[index + 1].branch) {
        slow_path_ = *code_[index + 1].branch;
        if (!unsafe_[index + 1]) report(step.offset, "the stack check is not an unsafe range");
        return WEFT_ABI_SMALL_FRAME + excess;
      }
      if (step.branch || step.calls || !step.falls_through || step.stack_growth != 0) break;
      excess = step.reach;
    }
    return std::nullopt;
  }

  void check_stack_check() {
    const std::optional<std::uint64_t> checked = read_stack_check();
    if (checked.has_value() != subject_.map.has(flag::stack_check)) {
      report(0, checked ? "the code has a stack check, but the map says not"
                        : "the map says there is a stack check, but the code has none");
    } else if (subject_.map.frame_size > checked.value_or(WEFT_ABI_UNCHECKED_FRAME)) {
      report(0, llvm::formatv("the frame is {0} bytes, but the {1} allows for {2}",
                              subject_.map.frame_size, checked ? "stack check" : "reserve",
                              checked.value_or(WEFT_ABI_UNCHECKED_FRAME)));
    }
  }

  llvm::SmallVector<std::size_t, 2> successors_of(std::size_t index) const {
    llvm::SmallVector<std::size_t, 2> successors;
    if (code_[index].falls_through) successors.push_back(index + 1);
    if (code_[index].branch) successors.push_back(index_of(*code_[index].branch));
    llvm::erase(successors, code_.size());
    return successors;
  }

  /// Follows the stack pointer along direct branches, for as long as it moves by constants.
  void check_frame() {
    std::vector<bool> seen(code_.size());
    std::deque<std::pair<std::size_t, std::int64_t>> pending;
    if (!code_.empty()) pending.emplace_back(0, abi::word_size);
    while (!pending.empty()) {
      auto [index, depth] = pending.front();
      pending.pop_front();
      if (seen[index]) continue;
      seen[index] = true;
      const instruction& step = code_[index];
      // What a failed check pushes is not the frame.
      if (!step.stack_growth || step.offset >= slow_path_) continue;
      // Nor is what alloca adds, which past the prologue may look the same.
      if (subject_.map.has(flag::dynamic_frame) && step.branch && step.branch != slow_path_) return;
      const std::int64_t used =
          depth + std::max(*step.stack_growth, step.accesses_memory ? step.reach : 0);
      if (std::cmp_greater(used, subject_.map.frame_size)) {
        report(step.offset, llvm::formatv("the code uses {0} bytes of stack, but the frame is {1}",
                                          used, subject_.map.frame_size));
        return;
      }
      depth += *step.stack_growth;
      // What follows a call that never returns has a depth of its own, so other ways come first.
      for (const std::size_t next : successors_of(index)) {
        pending.emplace(step.calls ? pending.end() : pending.begin(), next, depth);
      }
    }
  }

  void check_wholly_unsafe() {
    const auto safe = std::ranges::find_if(unsafe_, [](const auto& reason) { return !reason; });
    if (safe == unsafe_.end()) return;
    report(code_[safe - unsafe_.begin()].offset, "a function that is never preempted is safe here");
  }

  /// Removes the unsafe instructions that no other leads to, until only loops are left.
  void check_loops() {
    std::vector<std::size_t> ways_in(code_.size());
    for (std::size_t index = 0; index < code_.size(); ++index) {
      if (!unsafe_[index]) continue;
      for (const std::size_t next : successors_of(index)) ways_in[next] += unsafe_[next] ? 1 : 0;
    }
    std::vector<std::size_t> removable;
    for (std::size_t index = 0; index < code_.size(); ++index) {
      if (unsafe_[index] && ways_in[index] == 0) removable.push_back(index);
    }
    while (!removable.empty()) {
      const std::size_t index = removable.back();
      removable.pop_back();
      for (const std::size_t next : successors_of(index)) {
        if (unsafe_[next] && --ways_in[next] == 0) removable.push_back(next);
      }
    }
    const auto left = std::ranges::find_if(ways_in, [](std::size_t ways) { return ways != 0; });
    if (left == ways_in.end()) return;
    const std::size_t index = left - ways_in.begin();
    report(code_[index].offset,
           llvm::formatv("a loop has no safe point ({0})", abi::name_of(*unsafe_[index])));
  }

  llvm::raw_ostream& out_;
  const function& subject_;
  std::vector<instruction> code_;
  std::vector<std::optional<abi::unsafe_reason>> unsafe_;
  /// Where a failed stack check goes. Only the trailer comes after that.
  std::uint64_t slow_path_ = UINT64_MAX;
  std::size_t mismatches_ = 0;
};

}  // namespace

bool verify(llvm::raw_ostream& out, std::span<const function> functions) {
  std::size_t mismatches = 0;
  for (const function& subject : functions) mismatches += verifier(out, subject).run();
  out << llvm::formatv("functions checked: {0}, mismatches: {1}\n", functions.size(), mismatches);
  return mismatches == 0;
}

}  // namespace weft::inspect
