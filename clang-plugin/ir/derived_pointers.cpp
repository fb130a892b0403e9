// For `p[i - low - 1]` in a loop, the optimiser keeps only `p - low - 1`, which may point anywhere.
// Call such a pointer a stray. Its base, the last pointer on the way to it that was inside the
// object, is the operand of an empty piece of assembly wherever the stray is used, which costs a
// register but no code. llvm.fake.use would not do: the back end hoists it to save a copy.
//
// Few pointers are strays. One that is `inbounds` is not, and nor is one that the program itself
// uses as it stands: that takes in the pointer that steps through an array in an ordinary loop.
//
// The back end makes strays of its own, for an instruction or two, by adding up the terms of an
// address in another order: `p[size - i]` becomes `(p - i)[size]`. There the base is kept until
// the sum is complete.

#include <llvm/ADT/MapVector.h>
#include <llvm/ADT/SetVector.h>
#include <llvm/Analysis/LoopInfo.h>
#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/Dominators.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InlineAsm.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/PatternMatch.h>
#include <llvm/IR/ValueHandle.h>

#include "ir/pointer_steps.hpp"

namespace weft::plugin {
namespace {

using stray_set = llvm::SmallSetVector<llvm::Instruction*, 8>;

bool derives_pointer(const llvm::Value* value) {
  return llvm::isa<llvm::GetElementPtrInst, llvm::PHINode, llvm::SelectInst, llvm::FreezeInst>(
             value) &&
         value->getType() == llvm::PointerType::getUnqual(value->getContext());
}

/// Whether the pointer is inside its object whenever it matters, wherever it came from.
bool is_vouched_for(const llvm::Instruction& pointer) {
  const auto accesses_at_once = [&](const llvm::User* user) {
    return llvm::getLoadStorePointerOperand(user) == &pointer &&
           llvm::cast<llvm::Instruction>(user)->getParent() == pointer.getParent();
  };
  return llvm::none_of(pointer.users(), derives_pointer) ||
         llvm::any_of(pointer.users(), accesses_at_once);
}

stray_set find_strays(llvm::Function& function) {
  stray_set strays;
  for (llvm::Instruction& instruction : llvm::instructions(function)) {
    auto* element = llvm::dyn_cast<llvm::GetElementPtrInst>(&instruction);
    if (element != nullptr && !element->isInBounds() && derives_pointer(element) &&
        !is_vouched_for(*element) &&
        !llvm::isa<llvm::AllocaInst, llvm::Constant>(llvm::getUnderlyingObject(element))) {
      strays.insert(element);
    }
  }
  for (std::size_t next = 0; next < strays.size(); ++next) {
    for (llvm::User* user : strays[next]->users()) {
      auto* derived = llvm::cast<llvm::Instruction>(user);
      if (derives_pointer(derived) && !is_vouched_for(*derived)) strays.insert(derived);
    }
  }
  return strays;
}

/// Whether a stray's user computes a new address from it. One that only chooses it, and is not a
/// stray itself, vouches for it on that path.
bool needs_base(const llvm::Instruction& user, const stray_set& strays) {
  return llvm::isa<llvm::GetElementPtrInst>(user) &&
         !strays.contains(const_cast<llvm::Instruction*>(&user));
}

/// Whether instruction selection, which sees one block at a time, can split an index into terms.
bool is_sum(const llvm::Value* index, const llvm::BasicBlock* block) {
  using namespace llvm::PatternMatch;
  const auto* step = llvm::dyn_cast<llvm::Instruction>(index);
  if (step == nullptr || step->getParent() != block) return false;
  const llvm::Value* inner = nullptr;
  if (match(step, m_ZExtOrSExt(m_Value(inner))) || match(step, m_Neg(m_Value(inner))) ||
      match(step, m_Shl(m_Value(inner), m_Constant())) ||
      match(step, m_Mul(m_Value(inner), m_Constant()))) {
    return is_sum(inner, block);
  }
  return match(step, m_Add(m_Value(), m_Value())) || match(step, m_Sub(m_Value(), m_Value()));
}

/// An address, and the pointer that must stay alive until it has been computed.
struct dependency {
  llvm::Instruction* address;
  llvm::Value* pointer;
};

/// Adds the addresses with several terms, of which some may add up to a stray.
void find_reordered_sums(llvm::BasicBlock& block, llvm::SmallVectorImpl<dependency>& found) {
  struct sum {
    llvm::Value* pointer;
    bool may_stray;
  };
  llvm::SmallDenseMap<const llvm::Value*, sum, 16> sums;
  for (llvm::Instruction& instruction : block) {
    auto* element = llvm::dyn_cast<llvm::GetElementPtrInst>(&instruction);
    if (element == nullptr || !derives_pointer(element)) continue;
    llvm::Value* pointer = element->getPointerOperand();
    sum total = sums.lookup_or(pointer, sum{pointer, false});
    // Terms that are never negative stay inside in any order, and constants only move outwards.
    const bool follows_term = total.pointer != pointer || element->getNumIndices() > 1;
    total.may_stray |=
        follows_term && !element->hasAllConstantIndices() && !element->hasNoUnsignedWrap();
    total.may_stray |=
        llvm::any_of(element->indices(), [&](llvm::Value* index) { return is_sum(index, &block); });
    sums[element] = total;

    const auto adds_term = [&](const llvm::User* user) {
      const auto* next = llvm::dyn_cast<llvm::GetElementPtrInst>(user);
      return next != nullptr && next->getParent() == &block;
    };
    if (total.may_stray && !llvm::all_of(element->users(), adds_term)) {
      found.push_back({element, total.pointer});
    }
  }
}

/// Gives each stray its base, with a phi or select beside the stray's own where paths differ.
class base_finder {
 public:
  explicit base_finder(const stray_set& strays) : strays_(strays) {}

  llvm::WeakTrackingVH base_of(llvm::Value* pointer) {
    llvm::WeakTrackingVH base = start_base(pointer);
    while (!unfinished_.empty()) {
      const auto [stray, choice] = unfinished_.pop_back_val();
      for (const llvm::Use& operand : stray->operands()) {
        if (operand->getType()->isPointerTy()) {
          choice->setOperand(operand.getOperandNo(), start_base(operand));
        }
      }
    }
    return base;
  }

  /// Removes the choices between a base and itself.
  void simplify() {
    while (!choices_.empty()) {
      llvm::Instruction* choice = choices_.pop_back_val();
      llvm::Value* only = nullptr;
      if (auto* phi = llvm::dyn_cast<llvm::PHINode>(choice)) {
        only = phi->hasConstantValue();
      } else if (choice->getOperand(1) == choice->getOperand(2)) {
        only = choice->getOperand(1);
      }
      if (only == nullptr || only == choice) continue;
      for (llvm::User* user : choice->users()) {
        if (user != choice) choices_.insert(llvm::cast<llvm::Instruction>(user));
      }
      choice->replaceAllUsesWith(only);
      choice->eraseFromParent();
    }
  }

 private:
  llvm::Value* start_base(llvm::Value* pointer) {
    llvm::SmallVector<llvm::Value*> path;
    llvm::Value* base = bases_.lookup(pointer);
    while (base == nullptr) {
      auto* stray = llvm::dyn_cast<llvm::Instruction>(pointer);
      path.push_back(pointer);
      if (!strays_.contains(stray)) {
        base = pointer;
      } else if (llvm::isa<llvm::PHINode, llvm::SelectInst>(stray)) {
        llvm::Instruction* choice = stray->clone();
        choice->insertBefore(stray->getIterator());
        unfinished_.emplace_back(stray, choice);
        choices_.insert(choice);
        base = choice;
      } else {
        pointer = stray->getOperand(0);
        base = bases_.lookup(pointer);
      }
    }
    for (llvm::Value* step : path) bases_[step] = base;
    return base;
  }

  const stray_set& strays_;
  llvm::DenseMap<llvm::Value*, llvm::Value*> bases_;
  llvm::SmallVector<std::pair<llvm::Instruction*, llvm::Instruction*>> unfinished_;
  stray_set choices_;
};

class use_placer {
 public:
  explicit use_placer(llvm::Function& function) : dominators_(function), loops_(dominators_) {}

  /// Keeps `base` alive until `address`, which is inside the object again, has taken over.
  void keep(llvm::Value* base, llvm::Instruction* address) {
    if (llvm::isa<llvm::Constant, llvm::AllocaInst>(base) || keep_throughout_loop(base, address)) {
      return;
    }
    // An address that is only loaded from and stored to is folded into those instructions.
    llvm::Instruction* last = address;
    bool folded = true;
    for (llvm::User* user : address->users()) {
      auto* access = llvm::cast<llvm::Instruction>(user);
      if (llvm::getLoadStorePointerOperand(access) != address ||
          access->getParent() != address->getParent()) {
        folded = false;
      } else if (last->comesBefore(access)) {
        last = access;
      }
    }
    if (!folded) note(address, last->getNextNode());
    note(base, last->getNextNode());
  }

  void insert_uses() {
    for (const auto& [key, position] : uses_) {
      llvm::IRBuilder<> builder(position);
      auto* type = llvm::FunctionType::get(builder.getVoidTy(), {builder.getPtrTy()}, false);
      builder.CreateCall(llvm::InlineAsm::get(type, "", "r", /*hasSideEffects=*/true), {key.first});
    }
  }

 private:
  /// One use in a block will do: the last.
  void note(llvm::Value* value, llvm::Instruction* position) {
    llvm::Instruction*& latest = uses_[{value, position->getParent()}];
    if (latest == nullptr || latest->comesBefore(position)) latest = position;
  }

  /// A use after a loop keeps a value alive in all of it, and lets it be spilled for nothing.
  bool keep_throughout_loop(llvm::Value* base, llvm::Instruction* address) {
    llvm::Loop* outermost = nullptr;
    for (llvm::Loop* loop = loops_.getLoopFor(address->getParent());
         loop != nullptr && loop->isLoopInvariant(base); loop = loop->getParentLoop()) {
      outermost = loop;
    }
    if (outermost == nullptr) return false;
    // A base from which each turn computes its stray anew is alive already.
    const auto* stray = llvm::dyn_cast<llvm::GetElementPtrInst>(address->getOperand(0));
    if (stray != nullptr && stray->getPointerOperand() == base && outermost->contains(stray) &&
        !outermost->hasLoopInvariantOperands(stray)) {
      return true;
    }

    const auto [entry, is_new] = exits_.try_emplace(outermost);
    if (is_new) outermost->getUniqueExitBlocks(entry->second);
    const auto* exit = llvm::find_if(entry->second, [&](llvm::BasicBlock* block) {
      return dominators_.dominates(base, &*block->getFirstInsertionPt());
    });
    if (exit == entry->second.end()) return false;
    note(base, &*(*exit)->getFirstInsertionPt());
    return true;
  }

  llvm::DominatorTree dominators_;
  llvm::LoopInfo loops_;
  llvm::DenseMap<llvm::Loop*, llvm::SmallVector<llvm::BasicBlock*, 4>> exits_;
  llvm::MapVector<std::pair<llvm::Value*, llvm::BasicBlock*>, llvm::Instruction*> uses_;
};

}  // namespace

void keep_bases_alive(llvm::Function& function) {
  const stray_set strays = find_strays(function);
  llvm::SmallVector<dependency> dependencies;
  for (llvm::Instruction* stray : strays) {
    for (llvm::User* user : stray->users()) {
      auto* address = llvm::cast<llvm::Instruction>(user);
      if (needs_base(*address, strays)) dependencies.push_back({address, stray});
    }
  }
  for (llvm::BasicBlock& block : function) find_reordered_sums(block, dependencies);
  if (dependencies.empty()) return;

  base_finder finder(strays);
  llvm::SmallVector<llvm::WeakTrackingVH> bases;
  for (const dependency& each : dependencies) bases.push_back(finder.base_of(each.pointer));
  finder.simplify();
  use_placer placer(function);
  for (const auto [base, each] : llvm::zip(bases, dependencies)) placer.keep(base, each.address);
  placer.insert_uses();
}

}  // namespace weft::plugin
