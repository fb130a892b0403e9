// Symbolised backtraces, from GCC's libbacktrace.

#include <backtrace.h>
#include <cxxabi.h>
#include <link.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "arch/arch.hpp"
#include "diag/fatal.hpp"
#include "diag/symbols.hpp"

namespace weft::detail {
namespace {

struct walk {
  backtrace_state* symbols = nullptr;
  /// Null for standard error, without the lock of its stream.
  std::FILE* stream = nullptr;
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

void make_readable(const char* symbol, std::span<char> name) {
  std::snprintf(name.data(), name.size(), "%s", symbol != nullptr ? symbol : "?");
  if (char* private_suffix = std::strstr(name.data(), ".weft")) *private_suffix = '\0';
  if (name[0] != '_') return;
  char* readable = abi::__cxa_demangle(name.data(), nullptr, nullptr, nullptr);
  if (readable != nullptr) std::snprintf(name.data(), name.size(), "%s", readable);
  std::free(readable);
}

template <typename... Values>
void print(const walk& state, const char* format, Values... values) {
  if (state.stream != nullptr) {
    std::fprintf(state.stream, format, values...);
  } else {
    dprintf(STDERR_FILENO, format, values...);
  }
}

int print_frame(void* data, std::uintptr_t address, const char* file, int line,
                const char* function) {
  auto& state = *static_cast<walk*>(data);
  if (is_runtime_code(address) || address == ~std::uintptr_t{0}) return 0;
  if (state.printed == most_printed_frames) {
    print(state, "  %s\n", "...");
    return 1;
  }
  std::array<char, 2048> name{};
  make_readable(function != nullptr ? function : symbol_at(state.symbols, address), name);
  print(state, "  #%-2d %#lx %s", state.printed++, address, name.data());
  print(state, file != nullptr ? " at %s:%d\n" : "\n", file, line);
  return 0;
}

/// Non-zero once there is no room for more.
int print_address(void* data, std::uintptr_t address) {
  const walk& state = *static_cast<walk*>(data);
  const int before = state.printed;
  const int stop = backtrace_pcinfo(state.symbols, address, print_frame, ignore_error, data);
  // Without debug information there is only the symbol table.
  return stop != 0 || state.printed != before ? stop
                                              : print_frame(data, address, nullptr, 0, nullptr);
}

/// A state knows the modules that were loaded when it was first used, and can never be freed. So a
/// new one is made only when they have changed.
backtrace_state* current_symbols() {
  static constinit std::atomic<backtrace_state*> symbols{nullptr};
  static constinit std::atomic<std::uint64_t> known_changes{0};
  std::uint64_t changes = 0;
  dl_iterate_phdr(
      [](dl_phdr_info* module, std::size_t, void* result) {
        *static_cast<std::uint64_t*>(result) = module->dlpi_adds + module->dlpi_subs;
        return 1;
      },
      &changes);
  if (known_changes.exchange(changes) != changes || symbols == nullptr) {
    symbols = backtrace_create_state(nullptr, /*threaded=*/1, ignore_error, nullptr);
  }
  return symbols;
}

}  // namespace

void print_backtrace() {
  walk state{current_symbols()};
  if (state.symbols == nullptr) return;
  backtrace_simple(state.symbols, 0, print_address, ignore_error, &state);
}

void print_frames(std::FILE* stream, std::span<void* const> addresses) {
  walk state{current_symbols(), stream};
  if (state.symbols == nullptr) return;
  for (void* address : addresses) {
    if (print_address(&state, reinterpret_cast<std::uintptr_t>(address)) != 0) break;
  }
}

void name_function(std::uintptr_t address, std::span<char> name) {
  backtrace_state* symbols = current_symbols();
  make_readable(symbols != nullptr ? symbol_at(symbols, address) : nullptr, name);
}

}  // namespace weft::detail
