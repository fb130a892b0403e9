#include "ir/thread_locals.hpp"

#include <llvm/IR/InlineAsm.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/IR/Module.h>
#include <llvm/IR/ReplaceConstant.h>

#include "weft/abi/contract.hpp"

namespace weft::plugin {
namespace {

constexpr llvm::StringLiteral accessor_mark = "weft.accessor";

}  // namespace

llvm::SmallVector<llvm::GlobalVariable*> thread_locals_of(llvm::Module& module) {
  llvm::SmallVector<llvm::GlobalVariable*> variables;
  for (llvm::GlobalVariable& variable : module.globals()) {
    if (variable.isThreadLocal()) variables.push_back(&variable);
  }
  return variables;
}

std::string companion_name(llvm::StringRef prefix, const llvm::GlobalVariable& variable) {
  llvm::StringRef name = variable.getName();
  if (name.consume_front("_Z")) return (prefix + name).str();
  return (prefix + llvm::Twine(name.size()) + name).str();
}

std::string descriptor_name(const llvm::GlobalVariable& variable) {
  return (variable.getName() + ".weft_local").str();
}

void replace_address(llvm::GlobalVariable& variable,
                     llvm::function_ref<llvm::Value*(runtime_builder&)> compute) {
  llvm::convertUsersOfConstantsToInstructions({&variable});
  llvm::SmallSetVector<llvm::Instruction*, 8> users;
  for (llvm::User* user : variable.users()) {
    auto* instruction = llvm::dyn_cast<llvm::Instruction>(user);
    if (instruction != nullptr && !instruction->getFunction()->hasFnAttribute(accessor_mark)) {
      users.insert(instruction);
    }
  }
  const auto address_before = [&](llvm::Instruction* position) {
    after_static_allocas(*position->getFunction());
    runtime_builder builder(position);
    return compute(builder);
  };
  for (llvm::Instruction* user : users) {
    auto* intrinsic = llvm::dyn_cast<llvm::IntrinsicInst>(user);
    if (intrinsic != nullptr &&
        intrinsic->getIntrinsicID() == llvm::Intrinsic::threadlocal_address) {
      user->replaceAllUsesWith(address_before(user));
      user->eraseFromParent();
    } else if (auto* merge = llvm::dyn_cast<llvm::PHINode>(user)) {
      for (const llvm::Use& incoming : merge->incoming_values()) {
        if (incoming != &variable) continue;
        // Computing the address splits the block, so ask for it again afterwards.
        llvm::Value* address = address_before(merge->getIncomingBlock(incoming)->getTerminator());
        merge->setIncomingValueForBlock(merge->getIncomingBlock(incoming), address);
      }
    } else {
      user->replaceUsesOfWith(&variable, address_before(user));
    }
  }
}

llvm::Function* make_thread_accessor(llvm::GlobalVariable& variable) {
  llvm::Function* accessor =
      make_helper(*variable.getParent(), variable.getName() + ".weft_address",
                  llvm::FunctionType::get(variable.getType(), false));
  accessor->addFnAttr(accessor_mark);
  accessor->setDoesNotThrow();
  // In a shared library the address comes from __tls_get_addr, which may call malloc. Elsewhere
  // the accessor is a leaf, and as managed code it is called directly.
  const llvm::Module& module = *variable.getParent();
  if (module.getPICLevel() != llvm::PICLevel::NotPIC &&
      module.getPIELevel() == llvm::PIELevel::Default) {
    accessor->addFnAttr(mark::foreign);
    accessor->addFnAttr(mark::harmless);
  }
  runtime_builder builder(&accessor->getEntryBlock());
  // A side effect keeps the optimiser from merging calls, between which the thread may change.
  llvm::CallInst* effect = builder.CreateCall(llvm::InlineAsm::get(
      llvm::FunctionType::get(builder.getVoidTy(), false), "", "", /*hasSideEffects=*/true));
  effect->setOnlyAccessesInaccessibleMemory();
  builder.CreateRet(builder.CreateThreadLocalAddress(&variable));
  return accessor;
}

llvm::Value* goroutine_address(runtime_builder& builder, llvm::GlobalVariable& descriptor,
                               llvm::GlobalVariable* thread_copy) {
  llvm::Type* word = builder.getInt64Ty();
  llvm::PointerType* pointer = builder.getPtrTy();
  llvm::LoadInst* index = builder.CreateLoad(word, &descriptor);
  index->setAtomic(llvm::AtomicOrdering::Monotonic);
  // The length is read first: a table is only ever replaced by a longer one.
  llvm::Value* length = builder.load_thread_field(word, WEFT_ABI_THREAD_LOCAL_COUNT);
  llvm::Value* entry = builder.choose(
      builder.CreateICmpUGE(index, length), [&] { return llvm::ConstantPointerNull::get(pointer); },
      [&] {
        llvm::Value* table = builder.load_thread_field(pointer, WEFT_ABI_THREAD_LOCALS);
        return builder.CreateLoad(pointer, builder.CreateGEP(pointer, table, index));
      });

  const auto ask_runtime = [&] {
    return builder.call_runtime(abi::symbol::local_address, pointer, {&descriptor},
                                llvm::CallingConv::PreserveMost);
  };
  const auto on_miss = [&]() -> llvm::Value* {
    if (thread_copy == nullptr) return ask_runtime();
    // Only a plain thread has no table at all.
    return builder.choose(builder.CreateIsNotNull(length), ask_runtime,
                          [&] { return builder.CreateThreadLocalAddress(thread_copy); });
  };
  return builder.choose(builder.CreateIsNull(entry), on_miss, [&] { return entry; });
}

}  // namespace weft::plugin
