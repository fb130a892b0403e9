// How x86-64 instructions move pointers. Few are known by name: any other is taken to pass a
// pointer from each of its inputs that is 64 bits or wider to each such output.

#include "target/data_flow.hpp"

#include <llvm/CodeGen/MachineFrameInfo.h>
#include <llvm/CodeGen/MachineRegisterInfo.h>
#include <llvm/CodeGen/TargetFrameLowering.h>
#include <llvm/CodeGen/TargetInstrInfo.h>
#include <llvm/CodeGen/TargetRegisterInfo.h>
#include <llvm/CodeGen/TargetSubtargetInfo.h>
#include <llvm/IR/GlobalVariable.h>

#include <array>
#include <vector>

#include "target/x86_64/names.hpp"

namespace weft::plugin::target {
namespace {

namespace place = abi::place;

constexpr unsigned scale_operand = 1;
constexpr unsigned index_operand = 2;
constexpr unsigned displacement_operand = 3;
constexpr unsigned segment_operand = 4;
constexpr std::uint64_t widest_access = 64;

/// Each register's place, and how much of the place it is.
class register_table {
 public:
  /// Writing the low half of a general register clears the rest. Writing less leaves it.
  enum class part : std::uint8_t { none, low_bits, low_half, whole };
  struct entry {
    unsigned place = 0;
    part width = part::none;
  };

  explicit register_table(const llvm::TargetRegisterInfo& info) : entries_(info.getNumRegs()) {
    for (unsigned reg = 1; reg < info.getNumRegs(); ++reg) {
      const std::optional<unsigned> found = find_place(info, reg);
      if (!found) continue;
      wholes_.emplace_back(reg);
      for (const llvm::MCRegister whole : info.superregs_inclusive(reg)) {
        entries_[whole] = {*found, part::whole};
      }
      for (const llvm::MCRegister inner : info.subregs(reg)) {
        const bool half = info.getSubRegIdxSize(info.getSubRegIndex(reg, inner)) == 32;
        entries_[inner] = {*found, half ? part::low_half : part::low_bits};
      }
    }
  }

  entry operator[](llvm::Register reg) const { return entries_[reg.id()]; }

  [[nodiscard]] abi::place_set clobbered_by(const llvm::MachineOperand& mask) const {
    abi::place_set clobbered;
    for (const llvm::MCRegister reg : wholes_) {
      if (mask.clobbersPhysReg(reg)) clobbered.add(entries_[reg].place);
    }
    return clobbered;
  }

 private:
  /// For the 64-bit general registers and the 128-bit vector ones.
  static std::optional<unsigned> find_place(const llvm::TargetRegisterInfo& info, unsigned reg) {
    llvm::StringRef name = info.getName(reg);
    const bool vector = name.consume_front("XMM");
    if (!vector && !name.consume_front("R")) return std::nullopt;
    unsigned number = 0;
    const bool numbered = !name.getAsInteger(10, number);
    if (numbered && (vector || number >= place::bank_size)) {
      return (number < place::bank_size ? 0 : place::second_bank) +
             (vector ? place::bank_size : 0) + number % place::bank_size;
    }
    const auto* found = llvm::find(place::general_registers, info.getDwarfRegNum(reg, false));
    if (found == place::general_registers.end()) return std::nullopt;
    return found - place::general_registers.begin();
  }

  std::vector<entry> entries_;
  std::vector<llvm::MCRegister> wholes_;
};

using part = register_table::part;

const register_table& registers_for(const llvm::MachineFunction& function) {
  static const register_table table(*function.getSubtarget().getRegisterInfo());
  return table;
}

enum class operation : std::uint8_t {
  other,
  /// An unmasked move.
  move,
  load_address,
  push,
  pop,
  shift_left,
  /// Its result is a number, whatever it reads.
  arithmetic,
  /// vzeroupper claims to write every vector register, yet leaves arguments and results in place.
  nothing,
};

operation classify(llvm::StringRef name, const llvm::MCInstrDesc& description) {
  const auto is = [&](auto... prefixes) { return (name.starts_with(prefixes) || ...); };
  if (description.mayRaiseFPException() || is("POPCNT", "LZCNT", "TZCNT")) {
    return operation::arithmetic;
  }
  if (is("MOV", "VMOV") && !name.ends_with("k")) return operation::move;
  if (is("LEA64")) return operation::load_address;
  if (is("PUSH")) return operation::push;
  if (is("POP")) return operation::pop;
  if (is("SHL64ri")) return operation::shift_left;
  return is("VZEROUPPER", "NOOP") ? operation::nothing : operation::other;
}

operation operation_of(const llvm::MachineInstr& instruction) {
  thread_local std::vector<std::optional<operation>> known;
  const llvm::TargetInstrInfo& info = *instruction.getMF()->getSubtarget().getInstrInfo();
  known.resize(info.getNumOpcodes());
  std::optional<operation>& entry = known[instruction.getOpcode()];
  if (!entry) entry = classify(info.getName(instruction.getOpcode()), instruction.getDesc());
  return *entry;
}

/// The operands of the instruction's address; empty if it has none.
llvm::ArrayRef<llvm::MachineOperand> address_of(const llvm::MachineInstr& instruction) {
  const auto described = instruction.getDesc().operands();
  const auto is_memory = [](const llvm::MCOperandInfo& operand) {
    return operand.OperandType == llvm::MCOI::OPERAND_MEMORY;
  };
  const std::size_t first = operation_of(instruction) == operation::load_address
                                ? 1
                                : llvm::find_if(described, is_memory) - described.begin();
  if (first + address_operands > described.size()) return {};
  return {&instruction.getOperand(first), address_operands};
}

bool is_fixed_offset(llvm::ArrayRef<llvm::MachineOperand> address) {
  return !address.empty() && address[displacement_operand].isImm() &&
         !address[index_operand].getReg() && !address[segment_operand].getReg();
}

std::optional<std::uint64_t> access_size(const llvm::MachineInstr& instruction) {
  if (instruction.memoperands_empty()) return std::nullopt;
  const llvm::LocationSize size = instruction.memoperands().front()->getSize();
  const auto agrees = [&](const auto* other) { return other->getSize() == size; };
  if (!size.isPrecise() || !llvm::all_of(instruction.memoperands(), agrees)) return std::nullopt;
  return size.getValue().getFixedValue();
}

/// A collector's heap may be a static array, or be mapped at a fixed address.
bool is_data_address(const llvm::MachineOperand& operand) {
  if (operand.isImm()) return operand.getImm() >> 32 > 0 && operand.getImm() >> 47 == 0;
  const auto* variable =
      operand.isGlobal()
          ? llvm::dyn_cast_or_null<llvm::GlobalVariable>(operand.getGlobal()->getAliaseeObject())
          : nullptr;
  return variable != nullptr && !variable->isConstant();
}

class flow_reader {
 public:
  explicit flow_reader(const llvm::MachineInstr& instruction)
      : instruction_(instruction),
        function_(*instruction.getMF()),
        registers_(registers_for(function_)),
        operation_(operation_of(instruction)),
        address_(address_of(instruction)),
        opaque_(instruction.isCall() || instruction.isReturn() || instruction.isInlineAsm()) {}

  data_flow read() {
    if (operation_ == operation::nothing) return flow_;
    if (!address_.empty()) read_address();
    for (const llvm::MachineOperand& operand : instruction_.operands()) {
      if (&operand < address_.begin() || &operand >= address_.end()) read_operand(operand);
    }
    // Where code is not position independent, an address fits in half a register.
    if (flow_.makes_pointer) flow_.results |= flow_.overwritten;
    if (opaque_) {
      flow_.makes_pointer = flow_.observes_sources = true;
      flow_.overwritten |= clobbered_;
      return flow_;
    }

    if (instruction_.mayLoadOrStore()) read_memory();
    if (operation_ == operation::shift_left) {
      // This is how a pointer is put together from its halves.
      flow_.makes_pointer = instruction_.getOperand(2).getImm() >= 16;
    } else if (operation_ == operation::arithmetic) {
      flow_.sources = {};
      flow_.load.reset();
      flow_.makes_pointer = false;
    }
    return flow_;
  }

 private:
  void use(const llvm::MachineOperand& operand, abi::place_set& set) const {
    if (!operand.isReg() || operand.isUndef()) return;
    if (const auto [place, width] = registers_[operand.getReg()]; width == part::whole) {
      set.add(place);
    }
  }

  void read_address() {
    const bool computes = operation_ == operation::load_address;
    abi::place_set& set = computes ? flow_.sources : flow_.needed;
    use(address_[0], set);
    // A scaled index beside a base is a number.
    if (address_[scale_operand].getImm() == 1 || !address_[0].getReg()) {
      use(address_[index_operand], set);
    }
    flow_.makes_pointer = computes && is_data_address(address_[displacement_operand]);
  }

  void read_operand(const llvm::MachineOperand& operand) {
    if (operand.isRegMask()) clobbered_ = registers_.clobbered_by(operand);
    if (!operand.isReg()) {
      flow_.makes_pointer |= !opaque_ && is_data_address(operand);
      return;
    }
    const llvm::Register reg = operand.getReg();
    if (!reg || function_.getRegInfo().isReserved(reg)) return;
    // The register allocator adds operands to say that a larger register stays live.
    const llvm::MCInstrDesc& description = instruction_.getDesc();
    if (operand.isImplicit() && !opaque_ &&
        !llvm::is_contained(
            operand.isDef() ? description.implicit_defs() : description.implicit_uses(), reg)) {
      return;
    }

    const auto [place, width] = registers_[reg];
    if (operand.isUse()) {
      use(operand, flow_.sources);
      // Mask and MMX registers are not tracked.
      flow_.makes_pointer |= width == part::none && !operand.isImplicit();
    } else if (width == part::none) {
      flow_.observes_sources |= !operand.isDead();
    } else if (width != part::low_bits) {
      flow_.overwritten.add(place);
      if (width == part::whole) flow_.results.add(place);
    }
  }

  void read_memory() {
    // What a prologue saves and an epilogue restores is the caller's.
    if (instruction_.getFlag(llvm::MachineInstr::FrameSetup) ||
        instruction_.getFlag(llvm::MachineInstr::FrameDestroy)) {
      return;
    }
    flow_.observes_sources |= instruction_.mayLoad() && instruction_.hasOrderedMemoryRef();
    const std::optional<std::uint64_t> size = access_size(instruction_);
    memory_access access{{}, 0, size.value_or(widest_access)};
    if (is_fixed_offset(address_)) {
      access.base = address_[0].getReg();
      access.displacement = address_[displacement_operand].getImm();
    }
    const llvm::Register stack_pointer = names_for(function_).rsp;
    const bool constant = !address_.empty() && (address_[displacement_operand].isCPI() ||
                                                address_[displacement_operand].isJTI());
    if (operation_ == operation::push || operation_ == operation::pop) {
      access.size = abi::word_size;
    } else if (address_.empty()) {
      // The string instructions have their addresses in fixed registers.
      flow_.observes_sources = true;
    }

    if (operation_ == operation::pop) {
      flow_.load = {stack_pointer, 0, abi::word_size};
    } else if (instruction_.mayLoad() && !constant && access.size >= abi::word_size) {
      flow_.load = access;
    }
    if (operation_ == operation::push) {
      flow_.store = {stack_pointer, -abi::word_size, abi::word_size};
      flow_.store_overwrites = true;
    } else if (instruction_.mayStore() && access.size >= abi::word_size) {
      flow_.store = access;
      flow_.store_overwrites = size && (operation_ == operation::move);
    }
  }

  const llvm::MachineInstr& instruction_;
  const llvm::MachineFunction& function_;
  const register_table& registers_;
  operation operation_;
  llvm::ArrayRef<llvm::MachineOperand> address_;
  /// It needs all that it reads, and may leave a pointer in all that it writes.
  bool opaque_;
  abi::place_set clobbered_;
  data_flow flow_;
};

}  // namespace

data_flow data_flow_of(const llvm::MachineInstr& instruction) {
  return flow_reader(instruction).read();
}

std::optional<unsigned> place_of(const llvm::MachineFunction& function, llvm::MCRegister reg) {
  const auto [place, width] = registers_for(function)[reg];
  return width == part::whole ? std::optional(place) : std::nullopt;
}

const abi::place_set& scratch_registers() {
  static constexpr abi::place_set scratch = [] {
    abi::place_set set;
    set.set_field(0, 2 * place::bank_size, UINT32_MAX);
    set.set_field(place::second_bank, 2 * place::bank_size, UINT32_MAX);
    set.set_field(place::first_preserved, place::preserved_count, 0);
    return set;
  }();
  return scratch;
}

bool is_direct_access(const llvm::MachineOperand& frame_index) {
  const llvm::MachineInstr& instruction = *frame_index.getParent();
  const auto address = address_of(instruction);
  return instruction.mayLoadOrStore() && !instruction.isPseudo() &&
         address.data() == &frame_index && is_fixed_offset(address);
}

frame_layout layout_of(const llvm::MachineFunction& function) {
  const llvm::MachineFrameInfo& objects = function.getFrameInfo();
  const llvm::TargetRegisterInfo& info = *function.getSubtarget().getRegisterInfo();
  frame_layout layout;
  layout.stack_pointer = names_for(function).rsp;
  layout.stack_pointer_at_entry = -abi::word_size;
  std::uint64_t size = abi::word_size + objects.getStackSize();

  if (info.hasStackRealignment(function)) {
    const auto is_pushed = [&](const llvm::CalleeSavedInfo& saved) {
      return registers_for(function)[saved.getReg()].place < place::bank_size;
    };
    // The return address and the frame pointer come first.
    const std::uint64_t pushed =
        abi::word_size * (2 + llvm::count_if(objects.getCalleeSavedInfo(), is_pushed));
    const llvm::Align alignment =
        std::max(objects.getMaxAlign(),
                 objects.hasCalls() && function.getFunction().hasFnAttribute("stackrealign")
                     ? function.getSubtarget().getFrameLowering()->getStackAlign()
                     : llvm::Align(abi::word_size));
    layout.realigned = {alignment.value(), pushed};
    size = pushed + llvm::alignTo(size - pushed, alignment);
  }
  layout.stack_pointer_in_body = -static_cast<std::int64_t>(size);

  if (function.getSubtarget().getFrameLowering()->hasFP(function)) {
    layout.fixed_registers[info.getFrameRegister(function)] = -2 * abi::word_size;
  }
  // With both realignment and alloca, rbx keeps the stack pointer from the end of the prologue.
  const llvm::Register base_pointer = names_for(function).rbx;
  if (layout.realigned.alignment != 0 && function.getRegInfo().isReserved(base_pointer)) {
    layout.fixed_registers[base_pointer] = layout.stack_pointer_in_body;
  }
  return layout;
}

std::optional<std::int64_t> stack_pointer_change(const llvm::MachineInstr& instruction) {
  const llvm::MachineFunction& function = *instruction.getMF();
  const llvm::MCRegister stack_pointer = names_for(function).rsp;
  if (instruction.isCall() || instruction.isReturn() || instruction.isInlineAsm() ||
      !instruction.definesRegister(stack_pointer, nullptr)) {
    return 0;
  }
  const llvm::StringRef name =
      function.getSubtarget().getInstrInfo()->getName(instruction.getOpcode());
  if (name.starts_with("PUSH64") || name.starts_with("PUSHF64")) return -abi::word_size;
  if (name.starts_with("POP64") || name.starts_with("POPF64")) return abi::word_size;
  if (name.starts_with("ADD64ri")) return instruction.getOperand(2).getImm();
  if (name.starts_with("SUB64ri")) return -instruction.getOperand(2).getImm();
  if (name.starts_with("AND64ri")) return 0;
  const auto address = address_of(instruction);
  if (name == "LEA64r" && is_fixed_offset(address) && address[0].getReg() == stack_pointer) {
    return address[displacement_operand].getImm();
  }
  return std::nullopt;
}

llvm::MCRegister register_of(const llvm::MachineFunction& function,
                             const llvm::Argument& argument) {
  constexpr auto dwarf_numbers = std::to_array<unsigned>({5, 4, 1, 2, 8, 9});
  const llvm::Function& source = function.getFunction();
  const llvm::CallingConv::ID convention = source.getCallingConv();
  if (convention != llvm::CallingConv::C && convention != llvm::CallingConv::Fast) return {};
  // A result too large for registers takes one for its address.
  if (source.getReturnType()->isAggregateType() || source.getReturnType()->isVectorTy() ||
      source.getReturnType()->getScalarSizeInBits() > 128) {
    return {};
  }

  unsigned taken = 0;
  for (const llvm::Argument& earlier : llvm::make_range(source.arg_begin(), &argument)) {
    const llvm::Type* type = earlier.getType();
    if (type->isFloatingPointTy() || earlier.hasByValAttr()) continue;
    if (!type->isIntOrPtrTy() || type->getScalarSizeInBits() > 64 || earlier.hasNestAttr()) {
      return {};
    }
    ++taken;
  }
  if (taken >= dwarf_numbers.size()) return {};
  return *function.getSubtarget().getRegisterInfo()->getLLVMRegNum(dwarf_numbers[taken], false);
}

}  // namespace weft::plugin::target
