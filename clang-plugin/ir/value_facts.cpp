// What the IR knows about objects and arguments, left as marks for machine/frame_objects.cpp and
// machine/pointer_analysis.cpp.

#include <llvm/ADT/SetVector.h>
#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/IR/Module.h>

#include "ir/pointer_steps.hpp"
#include "marks.hpp"
#include "weft/abi/pointer_format.hpp"

namespace weft::plugin {
namespace {

constexpr llvm::Align word_alignment = llvm::Align::Constant<abi::word_size>();

void set_mark(llvm::Instruction& instruction, llvm::StringRef name) {
  instruction.setMetadata(name, llvm::MDNode::get(instruction.getContext(), {}));
}

/// Where the instruction writes something that is plainly a pointer; null if it does not.
llvm::Value* destination_of_pointer(llvm::Instruction& instruction) {
  if (auto* store = llvm::dyn_cast<llvm::StoreInst>(&instruction)) {
    const llvm::Value* value = store->getValueOperand();
    const bool pointer = value->getType()->isPointerTy() || llvm::isa<llvm::PtrToIntInst>(value);
    return pointer && store->getAlign() < word_alignment ? store->getPointerOperand() : nullptr;
  }
  auto* copy = llvm::dyn_cast<llvm::MemTransferInst>(&instruction);
  const auto* source = copy ? llvm::dyn_cast<llvm::AllocaInst>(copy->getSource()) : nullptr;
  return source != nullptr && source->getAllocatedType()->isPointerTy() ? copy->getDest() : nullptr;
}

void note_unaligned_pointer(llvm::Value& destination, const llvm::DataLayout& layout) {
  auto* object = llvm::dyn_cast<llvm::AllocaInst>(llvm::getUnderlyingObject(&destination));
  if (object != nullptr && destination.getPointerAlignment(layout) < word_alignment) {
    llvm::APInt offset(64, 0);
    const bool fixed =
        destination.stripAndAccumulateConstantOffsets(layout, offset, true) == object;
    if (!fixed || offset.srem(abi::word_size) != 0) set_mark(*object, mark::unaligned_pointers);
  }
}

/// Whether all that is computed from the argument ends as a comparison, an index or a length.
bool is_only_a_number(const llvm::Argument& argument) {
  constexpr std::size_t most_values = 64;
  llvm::SmallSetVector<const llvm::Value*, 16> values;
  values.insert(&argument);
  for (std::size_t next = 0; next < values.size(); ++next) {
    for (const llvm::User* user : values[next]->users()) {
      if (llvm::isa<llvm::BinaryOperator, llvm::PHINode, llvm::SelectInst, llvm::FreezeInst,
                    llvm::MinMaxIntrinsic>(user)) {
        values.insert(user);
      } else if (const auto* element = llvm::dyn_cast<llvm::GetElementPtrInst>(user)) {
        if (llvm::isa<llvm::ConstantPointerNull>(element->getPointerOperand())) return false;
      } else if (!llvm::isa<llvm::ICmpInst, llvm::SwitchInst, llvm::TruncInst, llvm::SIToFPInst,
                            llvm::UIToFPInst, llvm::MemIntrinsic>(user)) {
        return false;
      }
      if (values.size() > most_values) return false;
    }
  }
  return true;
}

}  // namespace

void note_declared_types(llvm::Module& module) {
  for (llvm::Function& function : module) {
    if (function.isDeclaration()) continue;
    for (llvm::Instruction& instruction : function.getEntryBlock()) {
      if (llvm::isa<llvm::AllocaInst>(instruction)) set_mark(instruction, mark::declared_type);
    }
  }
}

void describe_values(llvm::Function& function) {
  const llvm::DataLayout& layout = function.getDataLayout();
  for (llvm::Instruction& instruction : llvm::instructions(function)) {
    if (auto* object = llvm::dyn_cast<llvm::AllocaInst>(&instruction)) {
      const std::optional<llvm::TypeSize> size = object->getAllocationSize(layout);
      if (!size || size->getKnownMinValue() >= word_alignment.value()) {
        object->setAlignment(std::max(object->getAlign(), word_alignment));
      }
    } else if (llvm::Value* destination = destination_of_pointer(instruction)) {
      note_unaligned_pointer(*destination, layout);
    }
  }
  for (llvm::Argument& argument : function.args()) {
    if (argument.getType()->isIntegerTy(64) && is_only_a_number(argument)) {
      argument.addAttr(llvm::Attribute::get(function.getContext(), mark::number));
    }
  }
}

}  // namespace weft::plugin
