// Symbolised backtraces, from GCC's libbacktrace.

#include <backtrace.h>
#include <cxxabi.h>
#include <unistd.h>

#include <array>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "arch/arch.hpp"
#include "diag/fatal.hpp"

namespace weft::detail {
namespace {

constexpr int most_frames = 32;

struct walk {
  backtrace_state* symbols = nullptr;
  int printed = 0;
};

void ignore_error(void* /*data*/, const char* /*message*/, int /*number*/) {}

const char* symbol_at(backtrace_state* symbols, std::uintptr_t address) {
  const char* name = nullptr;
  backtrace_syminfo(
      symbols, address,
      [](void* result, std::uintptr_t, const char* symbol, std::uintptr_t, std::uintptr_t) {
        *static_cast<const char**>(result) = symbol;
      },
      ignore_error, static_cast<void*>(&name));
  return name;
}

int print_frame(void* data, std::uintptr_t address, const char* file, int line,
                const char* function) {
  auto& state = *static_cast<walk*>(data);
  if (is_runtime_code(address) || address == ~std::uintptr_t{0}) return 0;
  if (state.printed == most_frames) {
    dprintf(STDERR_FILENO, "  ...\n");
    return 1;
  }
  if (function == nullptr) function = symbol_at(state.symbols, address);

  std::array<char, 2048> name{};
  std::snprintf(name.data(), name.size(), "%s", function != nullptr ? function : "?");
  if (char* private_suffix = std::strstr(name.data(), ".weft")) *private_suffix = '\0';
  char* readable =
      name[0] == '_' ? abi::__cxa_demangle(name.data(), nullptr, nullptr, nullptr) : nullptr;
  dprintf(STDERR_FILENO, "  #%-2d %#lx %s", state.printed++, address,
          readable != nullptr ? readable : name.data());
  dprintf(STDERR_FILENO, file != nullptr ? " at %s:%d\n" : "\n", file, line);
  std::free(readable);
  return 0;
}

}  // namespace

void print_backtrace() {
  walk state{backtrace_create_state(nullptr, /*threaded=*/1, ignore_error, nullptr)};
  if (state.symbols == nullptr) return;
  backtrace_simple(
      state.symbols, 0,
      [](void* data, std::uintptr_t address) {
        const int before = static_cast<walk*>(data)->printed;
        const int stop = backtrace_pcinfo(static_cast<walk*>(data)->symbols, address, print_frame,
                                          ignore_error, data);
        // Without debug information there is only the symbol table.
        return stop != 0 || static_cast<walk*>(data)->printed != before
                   ? stop
                   : print_frame(data, address, nullptr, 0, nullptr);
      },
      ignore_error, &state);
}

}  // namespace weft::detail
