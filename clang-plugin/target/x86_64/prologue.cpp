// The stack check on x86-64.
//
//   function:  cmp   %fs:0x70, %rsp              a small frame; a larger one compares
//              jbe   slow                        `lea -EXCESS(%rsp), %r11` instead
//   body:      ...
//   slow:      push  $FRAME                      only for a large frame or stack arguments
//              push  $ARGUMENT_BYTES
//              lea   body(%rip), %r11
//              jmp   *grow@GOTPCREL(%rip)
//              nopl  record(%rip)                the trailer
//
// The slow path jumps, so the function has no frame of its own for an unwinder to meet, and it
// changes no register but r11.

#include <llvm/CodeGen/MachineFrameInfo.h>
#include <llvm/CodeGen/MachineInstrBuilder.h>
#include <llvm/CodeGen/TargetFrameLowering.h>
#include <llvm/CodeGen/TargetInstrInfo.h>
#include <llvm/CodeGen/TargetRegisterInfo.h>
#include <llvm/CodeGen/TargetSubtargetInfo.h>
#include <llvm/IR/InlineAsm.h>
#include <llvm/MC/MCContext.h>

#include "diagnostics.hpp"
#include "target/target.hpp"
#include "target/x86_64/names.hpp"
#include "weft/abi/layout.h"

namespace weft::plugin::target {
namespace {

constexpr std::uint64_t word_size = 8;
constexpr std::uint64_t red_zone_size = 128;
constexpr std::uint64_t windows_home_area_size = 32;
constexpr std::int64_t below_or_equal = 6;

/// Tags the check's instructions. The x86 back end gives these bits no meaning on them, and
/// nothing runs between this pass and the printer.
constexpr auto check_flags = llvm::MachineInstr::NoMerge | llvm::MachineInstr::NoConvergent;

/// Appends instructions to a block.
class emitter {
 public:
  emitter(llvm::MachineBasicBlock& block, std::uint32_t flags)
      : block_(block), x86_(names_for(*block.getParent())), flags_(flags) {}

  llvm::MachineInstrBuilder add(unsigned opcode) {
    const llvm::TargetInstrInfo& info = *block_.getParent()->getSubtarget().getInstrInfo();
    return llvm::BuildMI(&block_, llvm::DebugLoc(), info.get(opcode))
        .setMIFlags(flags_ | llvm::MachineInstr::FrameSetup);
  }

  void compare_with_thread_word(llvm::MCRegister value, std::int64_t offset) {
    add_address(add(x86_.compare_with_memory).addReg(value), {},
                llvm::MachineOperand::CreateImm(offset), x86_.fs);
  }

  /// Begins with the same bytes as a small frame's check, and reads nothing of ours.
  void marker() { compare_with_thread_word(x86_.rsp, 0); }

  void unwind_rule(const llvm::MCCFIInstruction& rule) {
    add(llvm::TargetOpcode::CFI_INSTRUCTION).addCFIIndex(block_.getParent()->addFrameInst(rule));
  }

  void push(std::uint64_t value) {
    add(x86_.push_immediate).addImm(static_cast<std::int64_t>(value));
    unwind_rule(llvm::MCCFIInstruction::createAdjustCfaOffset(nullptr, word_size));
  }

 private:
  llvm::MachineBasicBlock& block_;
  const x86_names& x86_;
  std::uint32_t flags_;
};

/// A block of its own in front, since the old entry block may be a loop's header.
llvm::MachineBasicBlock& new_entry_block(llvm::MachineFunction& function) {
  llvm::MachineBasicBlock& body = function.front();
  llvm::MachineBasicBlock& entry = *function.CreateMachineBasicBlock();
  function.push_front(&entry);
  entry.addSuccessor(&body);
  for (const auto& live : body.liveins()) entry.addLiveIn(live);
  if (!body.empty() && body.front().getOpcode() == names_for(function).end_branch) {
    entry.splice(entry.end(), &body, body.begin());
  }
  return entry;
}

llvm::MachineBasicBlock& new_last_block(llvm::MachineFunction& function) {
  function.push_back(function.CreateMachineBasicBlock());
  return function.back();
}

bool has_assembly_that_uses_stack(const llvm::MachineFunction& function) {
  const auto uses_stack = [](const llvm::MachineInstr& instruction) {
    return instruction.isInlineAsm() &&
           inspect_assembly(instruction.getOperand(llvm::InlineAsm::MIOp_AsmString).getSymbolName())
               .uses_stack;
  };
  return function.hasInlineAsm() &&
         llvm::any_of(function, [&](const auto& block) { return llvm::any_of(block, uses_stack); });
}

}  // namespace

std::uint64_t incoming_argument_bytes(const llvm::MachineFunction& function) {
  const llvm::MachineFrameInfo& objects = function.getFrameInfo();
  std::int64_t end = function.getFunction().getCallingConv() == llvm::CallingConv::Win64
                         ? windows_home_area_size
                         : 0;
  for (int index = objects.getObjectIndexBegin(); index < 0; ++index) {
    if (objects.isDeadObjectIndex(index)) continue;
    end = std::max(end, objects.getObjectOffset(index) + objects.getObjectSize(index));
  }
  return llvm::alignTo(end, word_size);
}

frame measure_frame(const llvm::MachineFunction& function) {
  const llvm::MachineFrameInfo& objects = function.getFrameInfo();
  std::uint64_t size = word_size + objects.getStackSize();
  // The stack size leaves out what a leaf keeps in the red zone. Offsets count from above the
  // return address.
  for (int index = objects.getObjectIndexBegin(); index < objects.getObjectIndexEnd(); ++index) {
    if (!objects.isDeadObjectIndex(index) && objects.getObjectOffset(index) < 0) {
      size = std::max<std::uint64_t>(size, -objects.getObjectOffset(index));
    }
  }
  const llvm::TargetSubtargetInfo& subtarget = function.getSubtarget();
  if (subtarget.getRegisterInfo()->hasStackRealignment(function)) {
    size += 2 * objects.getMaxAlign().value();
  }
  if (objects.adjustsStack() && !subtarget.getFrameLowering()->hasReservedCallFrame(function)) {
    size += llvm::alignTo(objects.getMaxCallFrameSize(), 2 * word_size);
  }
  if (has_assembly_that_uses_stack(function)) size += red_zone_size;
  // Such a function loads small constants by pushing and popping them.
  if (function.getFunction().hasMinSize()) size += word_size;
  return {size, incoming_argument_bytes(function)};
}

void insert_marker(llvm::MachineFunction& function) {
  emitter(new_entry_block(function), 0).marker();
}

void insert_stack_check(llvm::MachineFunction& function, frame frame, bool needs_marker,
                        std::string_view grow, std::string_view grow_sized) {
  const x86_names& x86 = names_for(function);
  const llvm::TargetRegisterInfo& registers = *function.getSubtarget().getRegisterInfo();
  if (llvm::any_of(function.front().liveins(), [&](const auto& live) {
        return registers.regsOverlap(live.PhysReg, x86.r11);
      })) {
    report_error(function.getFunction(),
                 "takes too many register arguments, which leaves none free for its stack check");
  }

  llvm::MachineBasicBlock& entry = new_entry_block(function);
  llvm::MachineBasicBlock& slow = new_last_block(function);
  entry.addSuccessor(&slow);
  const bool small = frame.size <= WEFT_ABI_SMALL_FRAME;

  emitter check(entry, check_flags);
  if (!small) {
    if (needs_marker) check.marker();
    const auto excess = static_cast<std::int64_t>(frame.size - WEFT_ABI_SMALL_FRAME);
    add_address(check.add(x86.load_address).addDef(x86.r11), x86.rsp,
                llvm::MachineOperand::CreateImm(-excess));
  }
  check.compare_with_thread_word(small ? x86.rsp : x86.r11, WEFT_ABI_GUARD_OFFSET);
  llvm::MCSymbol* body = function.getContext().createTempSymbol("weft_body");
  check.add(x86.jump_if).addMBB(&slow).addImm(below_or_equal)->setPostInstrSymbol(function, body);
  // After the jump: LLVM looks for the end of the prologue, where a debugger puts its breakpoint,
  // only past blocks that do not end with one.
  check.unwind_rule(llvm::MCCFIInstruction::createRememberState(nullptr));

  emitter growth(slow, check_flags);
  growth.unwind_rule(llvm::MCCFIInstruction::createRestoreState(nullptr));
  // The assembler does not restore its own idea of the offset, which the pushes below adjust.
  const bool sized = !small || frame.argument_bytes != 0;
  if (sized) {
    growth.unwind_rule(llvm::MCCFIInstruction::cfiDefCfaOffset(nullptr, word_size));
    growth.push(frame.size);
    growth.push(frame.argument_bytes);
  }
  add_address(growth.add(x86.load_address).addDef(x86.r11), x86.rip,
              llvm::MachineOperand::CreateMCSymbol(body));
  const char* routine =
      function.createExternalSymbolName(WEFT_ABI_PREFIX + std::string(sized ? grow_sized : grow));
  add_address(growth.add(x86.jump_through_memory), x86.rip,
              llvm::MachineOperand::CreateES(routine, x86.got_entry));
}

void append_trailer(llvm::MachineFunction& function, llvm::MCSymbol* record) {
  const x86_names& x86 = names_for(function);
  add_address(emitter(new_last_block(function), 0).add(x86.long_nop), x86.rip,
              llvm::MachineOperand::CreateMCSymbol(record));
}

bool is_check_instruction(const llvm::MachineInstr& instruction) {
  return !instruction.isCall() && !instruction.isInlineAsm() &&
         (instruction.getFlags() & check_flags) == check_flags;
}

}  // namespace weft::plugin::target
