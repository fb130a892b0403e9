#include "machine/frame_objects.hpp"

#include <llvm/CodeGen/MachineFrameInfo.h>
#include <llvm/CodeGen/MachineFunction.h>
#include <llvm/CodeGen/TargetFrameLowering.h>
#include <llvm/CodeGen/TargetSubtargetInfo.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/Instructions.h>

#include "machine/module_state.hpp"
#include "marks.hpp"
#include "target/data_flow.hpp"

namespace weft::plugin {
namespace {

using abi::word_size;

/// The bytes of an object that may be part of a pointer: those of pointers, 64-bit integers,
/// characters and unions.
class pointer_bytes {
 public:
  struct range {
    std::int64_t begin, end;
  };

  explicit pointer_bytes(const llvm::DataLayout& layout) : layout_(layout) {}

  void add(std::int64_t begin, std::int64_t size) {
    if (ranges.empty() || ranges.back().end != begin) ranges.push_back({begin, begin});
    ranges.back().end += size;
  }

  void add(std::int64_t offset, llvm::Type* type) {
    auto* record = llvm::dyn_cast<llvm::StructType>(type);
    if (record != nullptr && !(record->hasName() && record->getName().starts_with("union."))) {
      const llvm::StructLayout& fields = *layout_.getStructLayout(record);
      for (const auto [index, field] : llvm::enumerate(record->elements())) {
        add(offset + static_cast<std::int64_t>(fields.getElementOffset(index)), field);
      }
    } else if (type->isArrayTy() || type->isVectorTy()) {
      if (repeats_pointers(offset, type->getContainedType(0))) add(offset, size_of(type));
    } else if (!type->isFloatingPointTy() && !type->isIntegerTy(16) && !type->isIntegerTy(32)) {
      add(offset, size_of(type));
      has_pointer_ |= type->isPointerTy();
      unaligned |= type->isPointerTy() && offset % word_size != 0;
    }
  }

  llvm::SmallVector<range> ranges;
  /// A pointer may start at any of these bytes, as in a packed structure.
  bool unaligned = false;

 private:
  std::int64_t size_of(llvm::Type* type) const {
    return static_cast<std::int64_t>(layout_.getTypeAllocSize(type));
  }

  /// An array is reported whole or not at all, so that its length costs nothing.
  bool repeats_pointers(std::int64_t offset, llvm::Type* element) {
    pointer_bytes inner(layout_);
    inner.add(offset, element);
    has_pointer_ |= inner.has_pointer_;
    unaligned |= inner.unaligned || (inner.has_pointer_ && size_of(element) % word_size != 0);
    return llvm::any_of(inner.ranges, [&](range bytes) {
      return bytes.end - bytes.begin >= std::min(word_size, size_of(element));
    });
  }

  const llvm::DataLayout& layout_;
  bool has_pointer_ = false;
};

std::int64_t offset_of(const llvm::MachineFunction& function, const target::frame_layout& layout,
                       int index) {
  llvm::Register base;
  const llvm::StackOffset offset =
      function.getSubtarget().getFrameLowering()->getFrameIndexReference(function, index, base);
  return offset.getFixed() + layout.fixed_registers.lookup_or(base, layout.stack_pointer_in_body);
}

auto placed_objects(const llvm::MachineFrameInfo& objects) {
  return llvm::make_filter_range(
      llvm::seq(objects.getObjectIndexBegin(), objects.getObjectIndexEnd()), [&objects](int index) {
        return !objects.isDeadObjectIndex(index) && !objects.isVariableSizedObjectIndex(index);
      });
}

/// Adds the whole words among these bytes.
void add_words(std::vector<abi::stack_slot>& slots, std::int64_t begin, std::int64_t end,
               bool unaligned = false) {
  for (std::int64_t first = begin; first < begin + word_size && first + word_size <= end; ++first) {
    if (unaligned || first % word_size == 0) {
      slots.push_back({first, static_cast<std::uint64_t>((end - first) / word_size)});
    }
  }
}

void add_allocation(std::vector<abi::stack_slot>& slots, const llvm::AllocaInst& allocation,
                    std::int64_t offset) {
  const llvm::DataLayout& layout = allocation.getDataLayout();
  pointer_bytes bytes(layout);
  const auto size = static_cast<std::int64_t>(*allocation.getAllocationSize(layout));
  // One word may be a pointer whatever its type, as a NaN-boxed value is.
  if (size != word_size && allocation.hasMetadata(mark::declared_type) &&
      !allocation.isArrayAllocation()) {
    bytes.add(0, allocation.getAllocatedType());
  } else {
    bytes.add(0, size);
  }
  for (const auto [begin, end] : bytes.ranges) {
    add_words(slots, offset + begin, offset + end,
              bytes.unaligned || allocation.hasMetadata(mark::unaligned_pointers));
  }
}

/// Such an argument may be copied to the stack through a pointer, where the analysis loses it.
bool passes_object_by_value(const llvm::Function& function) {
  return llvm::any_of(llvm::instructions(function), [](const llvm::Instruction& instruction) {
    const auto* call = llvm::dyn_cast<llvm::CallBase>(&instruction);
    return call != nullptr && call->getAttributes().hasAttrSomewhere(llvm::Attribute::ByVal);
  });
}

/// Sorts the slots and joins those that touch.
void join(std::vector<abi::stack_slot>& slots) {
  const auto phase = [](const abi::stack_slot& slot) { return slot.offset & (word_size - 1); };
  std::ranges::sort(slots, {},
                    [&](const auto& slot) { return std::pair(phase(slot), slot.offset); });
  std::vector<abi::stack_slot> joined;
  for (const abi::stack_slot& slot : slots) {
    if (!joined.empty() && phase(joined.back()) == phase(slot)) {
      abi::stack_slot& last = joined.back();
      const std::uint64_t skipped = (slot.offset - last.offset) / word_size;
      if (skipped <= last.words) {
        last.words = std::max(last.words, skipped + slot.words);
        continue;
      }
    }
    joined.push_back(slot);
  }
  slots = std::move(joined);
}

}  // namespace

void note_frame_objects(llvm::MachineFunction& function) {
  const llvm::MachineFrameInfo& objects = function.getFrameInfo();
  llvm::SmallDenseSet<int, 16> taken;
  for (const llvm::MachineBasicBlock& block : function) {
    for (const llvm::MachineInstr& instruction : block) {
      if (instruction.isMetaInstruction() || instruction.isLifetimeMarker()) continue;
      for (const llvm::MachineOperand& operand : instruction.operands()) {
        if (operand.isFI() && !target::is_direct_access(operand)) taken.insert(operand.getIndex());
      }
    }
  }
  std::vector<frame_object>& noted = current_module_state().frame_objects;
  noted.clear();
  for (const int index : placed_objects(objects)) {
    const llvm::AllocaInst* allocation = objects.getObjectAllocation(index);
    if (allocation != nullptr && allocation->hasMetadata(mark::always_reported)) {
      taken.insert(index);
    }
    noted.push_back(
        {index, allocation, const_cast<llvm::AllocaInst*>(allocation), taken.contains(index)});
  }
}

std::vector<abi::stack_slot> exposed_slots(const llvm::MachineFunction& function,
                                           const target::frame_layout& layout, bool everything) {
  const llvm::MachineFrameInfo& objects = function.getFrameInfo();
  std::vector<abi::stack_slot> slots;
  const auto add_whole = [&](int index) {
    const std::int64_t offset = offset_of(function, layout, index);
    add_words(slots, offset, offset + objects.getObjectSize(index));
  };

  llvm::SmallDenseMap<const llvm::Value*, int, 16> homes;
  for (const int index : placed_objects(objects)) {
    if (const llvm::AllocaInst* allocation = objects.getObjectAllocation(index)) {
      homes[allocation] = index;
    } else if (everything && !objects.isCalleeSavedObjectIndex(index)) {
      add_whole(index);
    }
  }
  for (const frame_object& object : current_module_state().frame_objects) {
    if (!object.address_taken && !everything) continue;
    const int index = homes.lookup_or(object.home, object.frame_index);
    if (objects.isDeadObjectIndex(index)) continue;
    if (object.allocation == nullptr) {
      add_whole(index);
    } else {
      add_allocation(slots, *object.allocation, offset_of(function, layout, index));
    }
  }

  if (objects.getMaxCallFrameSize() != 0 && !objects.hasVarSizedObjects() &&
      (everything || passes_object_by_value(function.getFunction()))) {
    const llvm::TargetFrameLowering& lowering = *function.getSubtarget().getFrameLowering();
    const auto size = static_cast<std::int64_t>(
        llvm::alignTo(objects.getMaxCallFrameSize(), lowering.getStackAlign()));
    const std::int64_t begin =
        layout.stack_pointer_in_body - (lowering.hasReservedCallFrame(function) ? 0 : size);
    add_words(slots, begin, begin + size);
  }
  join(slots);
  return slots;
}

std::int64_t lowest_object_offset(const llvm::MachineFunction& function,
                                  const target::frame_layout& layout) {
  std::int64_t lowest = layout.stack_pointer_at_entry;
  for (const int index : placed_objects(function.getFrameInfo())) {
    lowest = std::min(lowest, offset_of(function, layout, index));
  }
  return lowest;
}

}  // namespace weft::plugin
