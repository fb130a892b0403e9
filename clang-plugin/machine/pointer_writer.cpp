// A row for every change would be more than half the size of the code. But a map may name too much,
// so one row serves a run of instructions, with the union of their places. A run ends:
//
//   - before it would add a preserved register or a stack word to the map of a call. Every frame
//     but the innermost is at a call, so those maps are as exact as the analysis;
//   - at both ends of a loop, which is where a goroutine is most often interrupted;
//   - when it has named too many places needlessly.

#include "machine/pointer_writer.hpp"

#include <llvm/CodeGen/MachineFrameInfo.h>
#include <llvm/CodeGen/MachineFunction.h>
#include <llvm/MC/MCContext.h>
#include <llvm/MC/MCExpr.h>
#include <llvm/MC/MCStreamer.h>

#include "machine/pointer_encoding.hpp"
#include "target/data_flow.hpp"
#include "target/target.hpp"

namespace weft::plugin {
namespace {

/// How many needless places a run may have, summed over its instructions.
constexpr std::size_t tolerance = 10;

/// Marks, by their numbers, the blocks that start a loop or follow one in the order of the code.
/// Only a loop without calls counts: one with calls has rows enough, and spends its time in them.
std::vector<bool> find_loop_edges(const llvm::MachineFunction& function) {
  std::vector<bool> edges(function.getNumBlockIDs());
  // For each block so far, the number of blocks with calls before it.
  std::vector<std::optional<unsigned>> calls_before(edges.size());
  unsigned calls = 0;
  for (const llvm::MachineBasicBlock& block : function) {
    calls_before[block.getNumber()] = calls;
    calls += llvm::any_of(block, [](const auto& instruction) { return instruction.isCall(); });
    for (const llvm::MachineBasicBlock* next : block.successors()) {
      if (calls_before[next->getNumber()] != calls) continue;
      edges[next->getNumber()] = true;
      if (const auto* after = block.getNextNode()) edges[after->getNumber()] = true;
    }
  }
  return edges;
}

}  // namespace

pointer_writer::pointer_writer(llvm::AsmPrinter& printer, const llvm::MachineFunction& function,
                               llvm::MCSymbol* begin)
    : printer_(printer), function_(function), pointers_(find_pointers(function)) {
  rows_.push_back({0, {}, begin});
  choose_rows();
}

void pointer_writer::choose_rows() {
  const std::vector<bool> loop_edges = find_loop_edges(function_);
  const llvm::MachineBasicBlock* block = &function_.front();
  // Of the current run: its length, the sum of its exact maps' sizes, and whether it has a call.
  std::size_t length = 0;
  std::size_t needed = 0;
  bool has_call = false;

  for (const auto [index, at] : llvm::enumerate(pointers_.instructions)) {
    const llvm::MachineBasicBlock* home = at.instruction->getParent();
    // Nothing stops in a stack check, and the trailer never runs.
    if (target::is_check_instruction(*at.instruction) || home == &function_.back()) continue;
    bool at_loop_edge = false;
    while (block != home) {
      block = block->getNextNode();
      at_loop_edge |= loop_edges[block->getNumber()];
    }

    const abi::place_set& current = rows_.back().places;
    const abi::place_set joined = current | at.places;
    const auto adds_to = [&](const abi::place_set& exact) {
      return !(joined - exact - target::scratch_registers()).empty();
    };
    const bool is_call = at.instruction->isCall();
    const unsigned size = at.places.size();
    if (length != 0 &&
        (at_loop_edge || (has_call && adds_to(current)) || (is_call && adds_to(at.places)) ||
         (length + 1) * joined.size() > needed + size + tolerance)) {
      rows_.push_back({index, {}});
      length = needed = 0;
      has_call = false;
    }
    rows_.back().places |= at.places;
    ++length;
    needed += size;
    has_call |= is_call;
  }
  const auto repeats = std::ranges::unique(rows_, {}, &row::places);
  rows_.erase(repeats.begin(), repeats.end());
}

void pointer_writer::begin_instruction(const llvm::MachineInstr& instruction) {
  printing_ = nullptr;
  if (next_instruction_ < pointers_.instructions.size() &&
      pointers_.instructions[next_instruction_].instruction == &instruction) {
    printing_ = &pointers_.instructions[next_instruction_++];
  }
}

void pointer_writer::end_instruction() {
  // A row starts where the instruction before it ends, so that it covers any padding between.
  if (next_row_ == rows_.size() || rows_[next_row_].first != next_instruction_) return;
  rows_[next_row_].label = printer_.OutContext.createTempSymbol();
  printer_.OutStreamer->emitLabel(rows_[next_row_++].label);
}

void pointer_writer::write_table() const {
  const bool dynamic = function_.getFrameInfo().hasVarSizedObjects();
  const auto& slots = pointers_.slots;
  if (!dynamic && slots.empty() && rows_.size() == 1 && rows_.front().places.empty()) return;
  std::int64_t origin = slots.empty() ? 0 : slots.front().offset;
  if (dynamic) origin = std::min(origin, pointers_.bottom);
  llvm::MCStreamer& out = *printer_.OutStreamer;
  out.emitBytes(encode_slots(slots, origin, pointers_.realigned));

  llvm::MCContext& context = printer_.OutContext;
  const auto symbol = [&](const row& at) {
    return llvm::MCSymbolRefExpr::create(at.label, context);
  };
  const auto number = [&](unsigned value) { return llvm::MCConstantExpr::create(value, context); };
  row previous{0, {}, rows_.front().label};
  for (const row& next : rows_) {
    const encoded_row encoded = encode_row(previous.places, next.places);
    if (encoded.kind == 0) continue;
    const auto* distance = llvm::MCBinaryExpr::createSub(symbol(next), symbol(previous), context);
    out.emitULEB128Value(llvm::MCBinaryExpr::createAdd(
        llvm::MCBinaryExpr::createMul(distance, number(1U << abi::row::kind_bits), context),
        number(encoded.kind), context));
    out.emitBytes(encoded.bytes);
    previous = next;
  }
}

}  // namespace weft::plugin
