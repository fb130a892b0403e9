// GCC's libbacktrace reads the symbols and the lines, and GCC's demangler makes the names readable.

#include "world/hooks/symbols.hpp"

#include <backtrace.h>
#include <link.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cstdio>
#include <cstring>
#include <string_view>

#include "arch/arch.hpp"
#include "diag/text.hpp"

/// As __cxa_demangle, but it hands over the name in pieces and does not allocate. Zero on success.
extern "C" int __gcclibcxx_demangle_callback(const char* symbol,
                                             void (*append)(const char*, std::size_t, void*),
                                             void* data);

namespace weft::detail {
namespace {

struct source_frame {
  std::uintptr_t address;
  /// Either may be null.
  const char* function;
  const char* file;
  int line;
};

void ignore_error(void* /*data*/, const char* /*message*/, int /*number*/) {}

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

const char* symbol_at(backtrace_state* symbols, std::uintptr_t address) {
  const char* name = nullptr;
  if (symbols == nullptr) return name;
  backtrace_syminfo(
      symbols, address,
      [](void* result, std::uintptr_t, const char* symbol, std::uintptr_t, std::uintptr_t) {
        *static_cast<const char**>(result) = symbol;
      },
      ignore_error, static_cast<void*>(&name));
  return name;
}

void make_readable(const char* symbol, std::span<char> name) {
  std::array<char, 2048> mangled{};
  std::snprintf(mangled.data(), mangled.size(), "%s", symbol != nullptr ? symbol : "?");
  if (char* private_suffix = std::strstr(mangled.data(), ".weft")) *private_suffix = '\0';

  std::span<char> rest = name;
  const auto append = [](const char* piece, std::size_t length, void* data) {
    auto& room = *static_cast<std::span<char>*>(data);
    length = std::min(length, room.size() - 1);
    *std::copy_n(piece, length, room.begin()) = '\0';
    room = room.subspan(length);
  };
  // Without its prefix, a C function's name might be read as a type's.
  if (!std::string_view(mangled.data()).starts_with("_Z") ||
      __gcclibcxx_demangle_callback(mangled.data(), append, &rest) != 0) {
    std::snprintf(name.data(), name.size(), "%s", mangled.data());
  }
}

/// Whether the frame is in a template of Weft's or of the standard library's.
bool is_in_library(const source_frame& frame) {
  if (frame.file != nullptr) {
    return std::strstr(frame.file, "include/weft/") != nullptr ||
           std::strstr(frame.file, "include/c++/") != nullptr;
  }
  const std::string_view symbol = frame.function != nullptr ? frame.function : "";
  return std::ranges::any_of(std::array{"_ZSt", "_ZNSt", "_ZNKSt", "_ZN4weft", "_ZZN4weft"},
                             [&](const char* prefix) { return symbol.starts_with(prefix); });
}

/// The functions at some addresses, those that were inlined among them.
class source_frames {
 public:
  explicit source_frames(std::span<const std::uintptr_t> addresses) {
    backtrace_state* symbols = current_symbols();
    for (const std::uintptr_t address : addresses) {
      const std::size_t before = size_;
      if (symbols != nullptr) backtrace_pcinfo(symbols, address, add, ignore_error, this);
      if (size_ == before) add(this, address, nullptr, 0, nullptr);
      // The symbol table has the full name, and may have the only one.
      const char* symbol = size_ != frames_.size() ? symbol_at(symbols, address) : nullptr;
      if (symbol != nullptr) frames_[size_ - 1].function = symbol;
      // The plugin's stub for a call is no frame of the program's.
      if (symbol != nullptr && std::strstr(symbol, ".weft_") != nullptr) size_ = before;
    }
  }

  [[nodiscard]] std::span<const source_frame> all() const { return {frames_.data(), size_}; }

 private:
  static int add(void* data, std::uintptr_t address, const char* file, int line,
                 const char* function) {
    auto& self = *static_cast<source_frames*>(data);
    if (self.size_ != self.frames_.size()) {
      self.frames_[self.size_++] = {address, function, file, line};
    }
    return 0;
  }

  std::array<source_frame, 256> frames_;
  std::size_t size_ = 0;
};

/// libbacktrace puts the directory even in front of a file name that is absolute.
const char* tidy_path(const char* path) {
  const char* joint = std::strstr(path, "//");
  return joint != nullptr && access(path, F_OK) != 0 ? joint + 1 : path;
}

void print_place(text& output, const source_frame& frame) {
  std::array<char, 2048> name{};
  make_readable(frame.function, name);
  output.append(name.data());
  // Line zero is for an instruction that the compiler made up.
  if (frame.file != nullptr && frame.line != 0)
    output.print(" at %s:%d", tidy_path(frame.file), frame.line);
  output.append("\n");
}

}  // namespace

void add_own_frames(call_stack& stack, std::uintptr_t first) {
  struct walk {
    call_stack& stack;
    std::uintptr_t awaited;
  } state{stack, first};
  const auto visit = [](void* data, std::uintptr_t address) {
    auto& [stack, awaited] = *static_cast<walk*>(data);
    if (address == awaited) awaited = 0;
    // The walk ends with a null return address, less one.
    const bool hidden = awaited != 0 || is_runtime_code(address) || address == ~std::uintptr_t{0};
    return hidden || stack.add(address) ? 0 : 1;
  };
  backtrace_simple(nullptr, 0, visit, ignore_error, &state);
}

void print_frames(text& output, const call_stack& stack) {
  const source_frames found(stack.frames());
  std::span<const source_frame> shown = found.all();
  // Every goroutine begins with the same few templates, whose names fill a screen.
  if (!stack.is_cut_short && !std::ranges::all_of(shown, is_in_library)) {
    while (is_in_library(shown.back())) shown = shown.first(shown.size() - 1);
  }
  int number = 0;
  for (const source_frame& frame : shown) {
    output.print("  #%-2d %#lx ", number++, frame.address);
    print_place(output, frame);
  }
  if (stack.is_cut_short) output.append("  ...\n");
}

void print_spawn_site(text& output, const void* return_address) {
  const std::uintptr_t address = reinterpret_cast<std::uintptr_t>(return_address) - 1;
  const source_frames found({&address, 1});
  if (found.all().empty()) return;
  const auto programs = std::ranges::find_if_not(found.all(), is_in_library);
  output.append("  started by ");
  print_place(output, programs != found.all().end() ? *programs : found.all().back());
}

void print_function_at(text& output, std::uintptr_t address) {
  const source_frames found({&address, 1});
  print_place(output, found.all().empty() ? source_frame{} : found.all().back());
}

void name_function(std::uintptr_t address, std::span<char> name) {
  make_readable(symbol_at(current_symbols(), address), name);
}

}  // namespace weft::detail
