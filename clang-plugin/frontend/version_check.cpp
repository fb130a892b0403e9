// Refuses to run in another major version of Clang, whose classes are laid out differently.
//
// The build makes the plugin's references to Clang and LLVM weak, so that the library loads into
// any of them and gets this far. Nothing here may use their C++ interfaces.

#include <dlfcn.h>
#include <llvm/Config/llvm-config.h>

#include <cstdio>
#include <cstdlib>

namespace weft::plugin {
namespace {

// Priority 101 puts this before the constructors that register the plugin's parts.
[[gnu::constructor(101)]] void check_version() {
  using version_function = void (*)(unsigned*, unsigned*, unsigned*);
  unsigned major = 0;
  // LLVM has had this function since version 16.
  if (void* get_version = dlsym(RTLD_DEFAULT, "LLVMGetVersion")) {
    reinterpret_cast<version_function>(get_version)(&major, nullptr, nullptr);
  }
  if (major == LLVM_VERSION_MAJOR) return;
  std::fprintf(stderr,
               "error: weft: this plugin was built for Clang %d, and this compiler is another "
               "version; use clang++-%d or weft++\n",
               LLVM_VERSION_MAJOR, LLVM_VERSION_MAJOR);
  std::_Exit(1);
}

}  // namespace
}  // namespace weft::plugin
