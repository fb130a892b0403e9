// The managed functions of an object, archive, shared library or executable.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "elf_file.hpp"
#include "weft/abi/map_reader.hpp"

namespace llvm {
class MemoryBuffer;
namespace object {
class Archive;  // NOLINT(readability-identifier-naming): LLVM's name.
}  // namespace object
}  // namespace llvm

namespace weft::inspect {

/// A function and its map. It points into the `program` that it came from.
struct function {
  const elf_file* file = nullptr;
  /// Empty unless the function is in an archive.
  std::string_view member;
  std::string_view section_name;
  std::string name;
  location start;
  location record;
  std::span<const std::uint8_t> code;
  abi::function_map map;

  bool contains(std::uint64_t address) const { return address - start.address < code.size(); }
};

class program {
 public:
  /// Throws `input_error` unless the file has maps and every one of them is well formed.
  explicit program(const std::string& path);
  ~program();

  /// In the order of the archive's members, then of addresses.
  const std::vector<function>& functions() const { return functions_; }

 private:
  void read_archive();
  void read_file(llvm::MemoryBufferRef buffer, std::string_view member);

  std::unique_ptr<llvm::MemoryBuffer> buffer_;
  /// Owns the members of a thin archive.
  std::unique_ptr<llvm::object::Archive> archive_;
  std::vector<std::unique_ptr<elf_file>> files_;
  std::vector<function> functions_;
};

}  // namespace weft::inspect
