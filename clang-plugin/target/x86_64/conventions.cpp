// What the front end and the IR passes need to know about x86-64 Linux.

#include <llvm/ADT/StringExtras.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InlineAsm.h>
#include <llvm/TargetParser/Triple.h>

#include <array>

#include "target/target.hpp"
#include "weft/abi/contract.hpp"

namespace weft::plugin::target {
namespace {

/// LLVM's address space for addresses relative to %fs.
constexpr unsigned thread_relative = 257;

llvm::Value* relative_to_thread(llvm::IRBuilderBase& builder, llvm::Value* offset) {
  return builder.CreateIntToPtr(offset, builder.getPtrTy(thread_relative));
}

}  // namespace

const llvm::StringRef description = "x86-64 Linux with glibc";

bool supports(const llvm::Triple& triple) {
  return triple.getArch() == llvm::Triple::x86_64 && triple.isOSLinux() && triple.isOSGlibc() &&
         !triple.isX32() && !triple.isMusl();
}

llvm::ArrayRef<refused_feature> refused_features() {
  static constexpr auto features = std::to_array<refused_feature>({
      {"+retpoline-indirect-calls", "-mretpoline"},
      {"+lvi-cfi", "-mlvi-cfi"},
  });
  return features;
}

llvm::Value* thread_field(llvm::IRBuilderBase& builder, unsigned offset) {
  // As an IR thread-local, the address would be computed apart from the access, and be stale if
  // the goroutine moved in between. This distance is the same on every thread.
  const std::string symbol = WEFT_ABI_PREFIX + std::string(abi::symbol::thread);
  llvm::CallInst* distance = builder.CreateCall(
      llvm::InlineAsm::get(llvm::FunctionType::get(builder.getInt64Ty(), false),
                           "movq " + symbol + "@GOTTPOFF(%rip), $0", "=r", false));
  distance->setDoesNotAccessMemory();
  distance->setDoesNotThrow();
  return builder.CreateConstGEP1_32(builder.getInt8Ty(), relative_to_thread(builder, distance),
                                    offset);
}

llvm::Value* guard_word(llvm::IRBuilderBase& builder) {
  return relative_to_thread(builder, builder.getInt64(WEFT_ABI_GUARD_OFFSET));
}

void point_at_original_arguments(llvm::IRBuilderBase& builder, llvm::Value* list,
                                 llvm::Value* growth_return) {
  constexpr unsigned overflow_area_field = 8;
  constexpr unsigned return_address_size = 8;
  llvm::Type* pointer = builder.getPtrTy();
  llvm::Type* byte = builder.getInt8Ty();

  llvm::Value* return_slot =
      builder.CreateIntrinsic(llvm::Intrinsic::addressofreturnaddress, {pointer}, {});
  llvm::Value* copies = builder.CreateConstGEP1_32(byte, return_slot, return_address_size);
  llvm::Value* caller_frame =
      builder.CreateIntrinsic(llvm::Intrinsic::frameaddress, {pointer}, {builder.getInt32(1)});
  llvm::Value* originals =
      builder.CreateConstGEP1_32(byte, caller_frame, WEFT_ABI_GROWTH_ARGUMENTS);

  llvm::Value* field = builder.CreateConstGEP1_32(byte, list, overflow_area_field);
  llvm::Value* next = builder.CreateLoad(pointer, field);
  llvm::Value* moved =
      builder.CreateGEP(byte, originals, builder.CreatePtrDiff(byte, next, copies));
  llvm::Value* grown =
      builder.CreateICmpEQ(builder.CreateLoad(pointer, return_slot), growth_return);
  builder.CreateStore(builder.CreateSelect(grown, moved, next), field);
}

assembly_traits inspect_assembly(llvm::StringRef text) {
  const std::string lowered = text.lower();
  assembly_traits traits;
  unsigned instructions = 0;
  llvm::SmallVector<llvm::StringRef> statements;
  llvm::SplitString(lowered, statements, ";\n");
  for (const llvm::StringRef statement : statements) {
    llvm::SmallVector<llvm::StringRef> words;
    llvm::SplitString(statement.split('#').first, words, " \t\r,()[]%:$+-*");
    const auto has = [&](auto... names) { return (llvm::is_contained(words, names) || ...); };
    // A prefix belongs to the instruction after it. A directive may be any number of them.
    if (!words.empty() && (words.size() > 1 || !has("lock"))) ++instructions;
    if (!words.empty() && words[0].starts_with(".")) ++instructions;
    traits.calls_out |= has("syscall", "sysenter", "call", "callq") || (has("int") && has("0x80"));
    traits.reads_thread_pointer |= has("fs", "gs", "rdfsbase", "rdgsbase");
    // An x87 instruction, or bytes that may be one.
    traits.raises_stray_flags |=
        llvm::any_of(words, [](llvm::StringRef word) { return word.starts_with("f"); }) ||
        has(".byte", "xrstor", "xrstor64");
    traits.uses_stack |= has("rsp", "push", "pushq", "pushf", "pushfq");
  }
  traits.indivisible = instructions <= 1 && !traits.uses_stack;
  return traits;
}

bool raises_stray_flags(const llvm::Instruction& instruction) {
  if (const auto* call = llvm::dyn_cast<llvm::CallBase>(&instruction)) {
    if (const auto* assembly = llvm::dyn_cast<llvm::InlineAsm>(call->getCalledOperand())) {
      return inspect_assembly(assembly->getAsmString()).raises_stray_flags;
    }
  }
  const auto is_x87 = [](const llvm::Value* value) {
    return value->getType()->getScalarType()->isX86_FP80Ty();
  };
  return is_x87(&instruction) || llvm::any_of(instruction.operand_values(), is_x87);
}

llvm::StringRef unsupported_convention(const llvm::Function& function) {
  switch (function.getCallingConv()) {
    case llvm::CallingConv::X86_INTR:
    case llvm::CallingConv::Tail:
    case llvm::CallingConv::SwiftTail:
    case llvm::CallingConv::GHC:
    case llvm::CallingConv::HiPE:
      return "has a calling convention that cannot be carried to another stack segment";
    case llvm::CallingConv::Win64:
      return function.isVarArg() ? "is variadic and ms_abi, which is not supported" : "";
    default:
      return function.hasFnAttribute("no_caller_saved_registers")
                 ? "is no_caller_saved_registers, which leaves no register for its stack check"
                 : "";
  }
}

}  // namespace weft::plugin::target
