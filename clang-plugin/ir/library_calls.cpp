// The few library calls that the runtime has to know about. A function that this file defines is
// left alone.

#include <llvm/IR/Module.h>

#include <array>

#include "ir/builder.hpp"
#include "ir/steps.hpp"
#include "marks.hpp"
#include "weft/abi/contract.hpp"

namespace weft::plugin {
namespace {

llvm::SmallVector<llvm::CallBase*> library_calls(llvm::Module& module, llvm::StringRef name) {
  llvm::Function* function = module.getFunction(name);
  return calls_of(function != nullptr && function->isDeclaration() ? function : nullptr);
}

void redirect(llvm::CallBase& call, std::string_view runtime_name) {
  call.setCalledFunction(runtime_function(*call.getModule(), runtime_name, call.getFunctionType()));
}

/// A `const` function with no argument, such as __errno_location or pthread_self, can only be
/// telling which thread called it. That is no constant in a goroutine.
void forget_thread_constants(llvm::Module& module) {
  for (llvm::Function& function : module) {
    if (!function.isDeclaration() || function.isIntrinsic() || !function.arg_empty() ||
        !function.doesNotAccessMemory()) {
      continue;
    }
    function.setMemoryEffects(llvm::MemoryEffects::inaccessibleMemOnly());
    for (llvm::CallBase* call : calls_of(&function)) {
      call->removeFnAttr(llvm::Attribute::Memory);
      // Some of them are routed as harmless, which does not tie.
      runtime_builder(call).tie_to_thread();
    }
  }
}

void give_goroutines_thread_identity(llvm::Module& module) {
  for (llvm::CallBase* call : library_calls(module, "pthread_self")) {
    // libstdc++'s std::this_thread::get_id, and what libc++'s calls.
    const llvm::StringRef caller = call->getFunction()->getName();
    if (caller == "_ZNSt11this_thread6get_idEv" ||
        caller.contains("30__libcpp_thread_get_current_id")) {
      redirect(*call, abi::symbol::thread_identity);
    }
  }
}

/// libc++ compiles its mutexes into the library, so their pthread calls are out of sight.
void route_library_locks(llvm::Module& module, const std::string& type) {
  const std::string try_lock = type + "8try_lockEv";
  const auto route = [&](const std::string& name, std::string_view runtime_name, bool blocks) {
    for (llvm::CallBase* call : library_calls(module, name)) {
      llvm::FunctionType* signature = call->getFunctionType();
      llvm::Function* helper = make_helper(module, name + ".weft_lock", signature);
      runtime_builder builder(&helper->getEntryBlock());
      llvm::SmallVector<llvm::Value*> arguments{helper->getArg(0), call->getCalledOperand()};
      if (blocks) {
        arguments.push_back(
            module.getOrInsertFunction(try_lock, builder.getInt1Ty(), builder.getPtrTy())
                .getCallee());
      }
      llvm::CallInst* result =
          builder.call_runtime(runtime_name, signature->getReturnType(), arguments);
      result->getCalledFunction()->removeFnAttr(llvm::Attribute::NoUnwind);
      builder.CreateRet(result->getType()->isVoidTy() ? nullptr : result);
      helper->removeFnAttr(llvm::Attribute::NoInline);
      helper->addRetAttrs({module.getContext(), call->getAttributes().getRetAttrs()});
      call->setCalledFunction(helper);
    }
  };
  route(type + "4lockEv", abi::symbol::library_lock, true);
  route(try_lock, abi::symbol::library_try_lock, false);
  route(type + "6unlockEv", abi::symbol::library_unlock, false);
}

/// These end the thread or change its stack, and a goroutine owns neither.
constexpr auto refused_calls = std::to_array<llvm::StringLiteral>(
    {"pthread_exit", "thrd_exit", "swapcontext", "setcontext", "jump_fcontext", "ontop_fcontext"});

constexpr auto long_jumps =
    std::to_array<llvm::StringLiteral>({"longjmp", "_longjmp", "siglongjmp", "__longjmp_chk"});

/// Calls `hook`, with the function's name, before each call of one of these.
void announce(llvm::Module& module, llvm::ArrayRef<llvm::StringLiteral> functions,
              std::string_view hook) {
  for (const llvm::StringRef function : functions) {
    for (llvm::CallBase* call : library_calls(module, function)) {
      runtime_builder builder(call);
      builder.call_runtime(hook, builder.getVoidTy(), {builder.CreateGlobalString(function)});
    }
  }
}

/// These look at their return address to learn which module called. The gate's is in the runtime,
/// so they are called from a foreign function in the caller's own module.
constexpr auto caller_sensitive_calls =
    std::to_array<llvm::StringLiteral>({"dlopen", "dlmopen", "dlsym", "dlvsym", "dl_iterate_phdr"});

void call_from_this_module(llvm::CallBase& call) {
  llvm::Function* helper =
      make_helper(*call.getModule(), call.getCalledOperand()->getName() + ".weft_caller",
                  call.getFunctionType());
  helper->addFnAttr(mark::foreign);
  runtime_builder builder(&helper->getEntryBlock());
  llvm::CallInst* result = builder.CreateCall(
      call.getFunctionType(), call.getCalledOperand(),
      llvm::to_vector_of<llvm::Value*>(llvm::make_pointer_range(helper->args())));
  result->setTailCallKind(llvm::CallInst::TCK_NoTail);
  builder.CreateRet(result);
  call.setCalledFunction(helper);
}

}  // namespace

void adapt_library_calls(llvm::Module& module) {
  give_goroutines_thread_identity(module);
  forget_thread_constants(module);
  for (const std::string_view name : abi::wrapped_functions) {
    llvm::Function* function = module.getFunction(name);
    if (function == nullptr || !function->isDeclaration()) continue;
    // Its address too, for the sake of locks that are taken through a table of functions.
    function->replaceAllUsesWith(runtime_function(module, name, function->getFunctionType()));
  }
  for (const char* type :
       {"_ZNSt3__15mutex", "_ZNSt3__115recursive_mutex", "_ZNSt3__121recursive_timed_mutex"}) {
    route_library_locks(module, type);
  }
  announce(module, refused_calls, abi::symbol::refuse_in_goroutine);
  announce(module, long_jumps, abi::symbol::before_long_jump);
  for (const llvm::StringRef name : caller_sensitive_calls) {
    for (llvm::CallBase* call : library_calls(module, name)) call_from_this_module(*call);
  }
}

}  // namespace weft::plugin
