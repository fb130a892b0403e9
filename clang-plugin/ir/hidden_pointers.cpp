// An integer made from a pointer may be changed beyond recognition, and changed back:
//
//   std::uintptr_t hidden = std::uintptr_t(p) ^ key;   ...   p = (T*)(hidden ^ key);
//
// If that span is straight-line code, two empty pieces of assembly bracket it, and it becomes an
// unsafe range. If it holds a branch, a loop or a call, the pointer is also stored in an anchor: a
// stack word that is read where the span ends, and so is in the maps until then.
//
// The integer is followed through arithmetic, variables and calls, within one function.

#include <llvm/ADT/SetVector.h>
#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/Dominators.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InlineAsm.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicInst.h>

#include "ir/pointer_steps.hpp"
#include "marks.hpp"

namespace weft::plugin {
namespace {

/// Bounds the work for each conversion, and the length of an unsafe range.
constexpr std::size_t longest_span = 64;

bool is_pointer(const llvm::Value* value) {
  return value->getType() == llvm::PointerType::getUnqual(value->getContext());
}

bool may_be_on_heap(const llvm::Value* value) {
  return is_pointer(value) &&
         !llvm::isa<llvm::AllocaInst, llvm::Constant>(llvm::getUnderlyingObject(value));
}

/// Whether the callee starts by making an integer of some pointer, or the reverse.
template <typename Conversion>
bool calls_converter(const llvm::Value* value) {
  const auto* call = llvm::dyn_cast<llvm::CallBase>(value);
  const llvm::Function* callee = call != nullptr ? call->getCalledFunction() : nullptr;
  if (callee == nullptr || callee->isDeclaration()) return false;
  std::size_t seen = 0;
  for (const llvm::Instruction& instruction : callee->getEntryBlock()) {
    if (llvm::isa<Conversion>(instruction)) return true;
    if (++seen == longest_span) break;
  }
  return false;
}

/// The integers that become pointers, as a graph from each value to those made from it. A variable
/// stands for what is stored in it.
class integer_flow {
 public:
  explicit integer_flow(llvm::Function& function) {
    for (llvm::Instruction& instruction : llvm::instructions(function)) {
      if (!is_pointer(&instruction)) continue;
      if (llvm::isa<llvm::IntToPtrInst>(instruction) ||
          calls_converter<llvm::IntToPtrInst>(&instruction)) {
        follow_operands(instruction);
      }
    }
    if (pending_.empty()) return;
    for (llvm::Instruction& instruction : llvm::instructions(function)) {
      if (auto* store = llvm::dyn_cast<llvm::StoreInst>(&instruction)) {
        stored_[llvm::getUnderlyingObject(store->getPointerOperand())].push_back(
            store->getValueOperand());
      }
    }
    while (!pending_.empty()) follow(pending_.pop_back_val());
  }

  /// The uses by which a pointer enters the graph.
  llvm::SmallVector<llvm::Use*> entries;

  /// The instructions in the span that starts at `start`; empty if there are too many.
  llvm::SmallVector<llvm::Instruction*> span_from(llvm::User* start) const {
    llvm::SmallSetVector<llvm::Value*, 16> values;
    values.insert(start);
    llvm::SmallVector<llvm::Instruction*> span;
    for (std::size_t next = 0; next < values.size(); ++next) {
      auto* instruction = llvm::dyn_cast<llvm::Instruction>(values[next]);
      if (instruction && !llvm::isa<llvm::AllocaInst>(instruction)) span.push_back(instruction);
      const auto made = made_from_.find(values[next]);
      if (made == made_from_.end()) continue;
      if (values.size() + made->second.size() > longest_span) return {};
      values.insert_range(made->second);
    }
    return span;
  }

 private:
  void link(llvm::Value* from, llvm::Value* to) {
    const auto [entry, is_new] = made_from_.try_emplace(from);
    entry->second.push_back(to);
    if (is_new) pending_.push_back(from);
  }

  void link_integer(llvm::Value* from, llvm::Value* to) {
    const llvm::Type* type = from->getType();
    if (llvm::isa<llvm::Instruction>(from) && !type->isPtrOrPtrVectorTy() &&
        !type->isIntOrIntVectorTy(1)) {
      link(from, to);
    }
  }

  void follow_operands(llvm::Instruction& instruction) {
    const bool converts =
        !is_pointer(&instruction) && (llvm::isa<llvm::PtrToIntInst>(instruction) ||
                                      calls_converter<llvm::PtrToIntInst>(&instruction));
    for (llvm::Use& operand : instruction.operands()) {
      if (converts && may_be_on_heap(operand)) entries.push_back(&operand);
      link_integer(operand, &instruction);
    }
  }

  void follow(llvm::Value* value) {
    if (value->getType()->isPointerTy()) {
      for (llvm::Value* content : stored_.lookup(value)) link_integer(content, value);
    } else if (auto* load = llvm::dyn_cast<llvm::LoadInst>(value)) {
      llvm::Value* variable = llvm::getUnderlyingObject(load->getPointerOperand());
      if (llvm::isa<llvm::AllocaInst, llvm::GlobalVariable>(variable)) link(variable, load);
    } else {
      follow_operands(*llvm::cast<llvm::Instruction>(value));
    }
  }

  llvm::DenseMap<llvm::Value*, llvm::SmallVector<llvm::Value*, 2>> made_from_;
  llvm::DenseMap<llvm::Value*, llvm::SmallVector<llvm::Value*, 2>> stored_;
  llvm::SmallVector<llvm::Value*> pending_;
};

/// Whether the instruction is a call, or may become one.
bool may_call(const llvm::Instruction& instruction) {
  if (const auto* call = llvm::dyn_cast<llvm::CallBase>(&instruction)) {
    const bool on_integers = llvm::isa<llvm::IntrinsicInst>(call) && call->getType()->isIntegerTy();
    return !call->isInlineAsm() && !call->isLifetimeStartOrEnd() && !on_integers;
  }
  const auto is_unusual = [](const llvm::Value* value) {
    return value->getType()->isFPOrFPVectorTy() || value->getType()->getScalarSizeInBits() > 64;
  };
  return is_unusual(&instruction) || llvm::any_of(instruction.operand_values(), is_unusual);
}

/// The last instruction of the span, if all of it follows the first in a straight line.
llvm::Instruction* straight_end(llvm::ArrayRef<llvm::Instruction*> span) {
  if (span.empty()) return nullptr;
  llvm::Instruction* next = span.front();
  for (std::size_t left = span.size(), length = 0; length < longest_span; ++length) {
    if (next->isTerminator() || may_call(*next)) break;
    if (llvm::is_contained(span, next) && --left == 0) return is_pointer(next) ? next : nullptr;
    next = next->getNextNode();
  }
  return nullptr;
}

/// Assembly that gives back its operand. What is computed from the result stays after it, what
/// computes the operand stays before it, and it keeps its order with volatile accesses.
llvm::CallInst* pass_through(llvm::Value* pointer, llvm::StringRef text,
                             llvm::Instruction* position) {
  auto* type = llvm::FunctionType::get(pointer->getType(), {pointer->getType()}, false);
  return llvm::IRBuilder<>(position).CreateCall(llvm::InlineAsm::get(type, text, "=r,0", true),
                                                {pointer});
}

void pass_result_through(llvm::Instruction& pointer, llvm::StringRef text) {
  llvm::CallInst* passed = pass_through(&pointer, text, pointer.getNextNode());
  pointer.replaceUsesWithIf(passed, [&](const llvm::Use& use) { return use.getUser() != passed; });
}

llvm::AllocaInst* new_anchor(llvm::Function& function) {
  llvm::IRBuilder<> builder(&function.getEntryBlock().front());
  return builder.CreateAlloca(builder.getPtrTy());
}

class span_coverer {
 public:
  void cover(llvm::Use& entry, llvm::ArrayRef<llvm::Instruction*> span) {
    const auto ends = llvm::to_vector(llvm::make_filter_range(span, is_pointer));
    if (llvm::Instruction* last = straight_end(span)) {
      straight_.push_back({&entry, last});
      ends_.insert_range(ends);
    } else {
      anchored_.push_back({&entry, ends});
    }
  }

  void insert_code() {
    for (const anchored_span& span : anchored_) insert_anchor(span);
    // Spans that overlap are one range, which ends with the last of them.
    llvm::SmallPtrSet<llvm::Instruction*, 8> inside;
    llvm::SmallPtrSet<llvm::Instruction*, 8> lasts;
    for (const auto [entry, last] : straight_) {
      auto* first = llvm::cast<llvm::Instruction>(entry->getUser());
      for (auto* each = first; each != last; each = each->getNextNode()) inside.insert(each);
      lasts.insert(last);
      entry->set(pass_through(*entry, mark::pointer_hidden, first));
    }
    for (llvm::Instruction* end : ends_) {
      const bool closes = lasts.contains(end) && !inside.contains(end);
      pass_result_through(*end, closes ? llvm::StringRef(mark::pointers_revealed) : "");
    }
  }

 private:
  struct anchored_span {
    llvm::Use* entry;
    llvm::SmallVector<llvm::Instruction*> ends;
  };

  void insert_anchor(const anchored_span& span) {
    auto* start = llvm::cast<llvm::Instruction>(span.entry->getUser());
    llvm::AllocaInst* anchor = new_anchor(*start->getFunction());
    llvm::IRBuilder<>(start).CreateStore(*span.entry, anchor, /*isVolatile=*/true);

    const auto leaves_no_room = [](const llvm::Instruction* end) {
      const auto* call = llvm::dyn_cast<llvm::CallBase>(end);
      return end->isTerminator() || (call != nullptr && call->isMustTailCall());
    };
    if (span.ends.empty() || llvm::any_of(span.ends, leaves_no_room)) {
      anchor->setMetadata(mark::always_reported, llvm::MDNode::get(anchor->getContext(), {}));
      return;
    }
    for (llvm::Instruction* end : span.ends) {
      llvm::IRBuilder<>(end->getNextNode()).CreateLoad(end->getType(), anchor, /*isVolatile=*/true);
      ends_.insert(end);
    }
  }

  llvm::SmallVector<std::pair<llvm::Use*, llvm::Instruction*>> straight_;
  llvm::SmallVector<anchored_span> anchored_;
  llvm::SmallSetVector<llvm::Instruction*, 8> ends_;
};

/// What only the second return from setjmp needs may be nowhere but in the jmp_buf, scrambled. Such
/// a function reports all of its frame throughout, so an anchor needs no reader.
void anchor_across_setjmp(llvm::Function& function) {
  const llvm::DominatorTree dominators(function);
  llvm::DenseMap<llvm::Value*, llvm::AllocaInst*> anchors;
  for (llvm::Instruction& instruction : llvm::instructions(function)) {
    auto* call = llvm::dyn_cast<llvm::CallBase>(&instruction);
    if (call == nullptr || !call->hasFnAttr(llvm::Attribute::ReturnsTwice)) continue;
    const auto anchor = [&](llvm::Value& value) {
      const auto is_later = [&](llvm::User* user) {
        return !dominators.dominates(llvm::cast<llvm::Instruction>(user), call) && user != call;
      };
      if (may_be_on_heap(&value) && llvm::any_of(value.users(), is_later)) {
        llvm::AllocaInst*& slot = anchors[&value];
        if (slot == nullptr) slot = new_anchor(function);
        llvm::IRBuilder<>(call).CreateStore(&value, slot, /*isVolatile=*/true);
      }
    };
    llvm::for_each(function.args(), anchor);
    for (const auto* node = dominators.getNode(call->getParent()); node; node = node->getIDom()) {
      for (llvm::Instruction& earlier : *node->getBlock()) {
        if (is_pointer(&earlier) && dominators.dominates(&earlier, call)) anchor(earlier);
      }
    }
  }
}

}  // namespace

void cover_hidden_pointers(llvm::Function& function) {
  const integer_flow flow(function);
  span_coverer coverer;
  for (llvm::Use* entry : flow.entries) coverer.cover(*entry, flow.span_from(entry->getUser()));
  coverer.insert_code();
  if (function.callsFunctionThatReturnsTwice()) anchor_across_setjmp(function);
}

}  // namespace weft::plugin
