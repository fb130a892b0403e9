// The parts of one ELF file that weft-maps needs: sections, symbols and relocations.
#pragma once

#include <llvm/Support/MemoryBufferRef.h>

#include <compare>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace llvm::object {
class ObjectFile;  // NOLINT(readability-identifier-naming): LLVM's name.
}  // namespace llvm::object

namespace weft::inspect {

/// A place in the file. An object's sections all start at zero, so an address needs its section;
/// in a linked file it does not, and `section` is `any_section`.
struct location {
  static constexpr std::uint64_t any_section = UINT64_MAX;

  std::uint64_t section = any_section;
  std::uint64_t address = 0;

  /// Wraps around, so it also adds a negative distance.
  location operator+(std::uint64_t distance) const { return {section, address + distance}; }
  auto operator<=>(const location&) const = default;
};

struct section {
  std::string_view name;
  location start;
  std::span<const std::uint8_t> bytes;
  bool executable = false;
};

struct relocation {
  /// Empty if the relocation is against a section.
  std::string_view symbol;
  /// The symbol plus the addend, if this file defines the symbol.
  std::optional<location> target;
};

class elf_file {
 public:
  /// Throws `input_error`. The bytes of `buffer` must outlive the file.
  explicit elf_file(llvm::MemoryBufferRef buffer);
  ~elf_file();

  const llvm::object::ObjectFile& object() const { return *object_; }
  bool is_linked() const { return linked_; }
  /// The sections that are loaded into memory.
  const std::vector<section>& sections() const { return sections_; }
  const section* section_at(location place) const;
  /// The demangled name of the symbol that starts at `place`; empty if there is none.
  std::string name_at(location place) const;
  /// The first relocation in the `size` bytes from `place`.
  const relocation* relocation_in(location place, std::uint64_t size) const;

 private:
  class reader;

  std::unique_ptr<llvm::object::ObjectFile> object_;
  bool linked_ = false;
  std::vector<section> sections_;
  std::map<location, std::string_view> symbols_;
  std::map<location, relocation> relocations_;
};

/// A symbol as its author wrote it.
std::string readable_name(std::string_view symbol);

}  // namespace weft::inspect
