#include "program.hpp"

#include <llvm/BinaryFormat/Magic.h>
#include <llvm/Object/Archive.h>
#include <llvm/Support/FormatVariadic.h>
#include <llvm/Support/MemoryBuffer.h>

#include <algorithm>
#include <cstddef>
#include <optional>

#include "input_error.hpp"
#include "weft/abi/pointer_table.hpp"

namespace weft::inspect {
namespace {

bool is_elf(llvm::MemoryBufferRef buffer) { return buffer.getBuffer().starts_with("\177ELF"); }

[[noreturn]] void reject_record(std::size_t offset, const std::string& problem) {
  throw input_error(
      llvm::formatv("the record at {0}+{1:x} {2}", abi::map_section_name, offset, problem).str());
}

abi::function_map read_map(const section& maps, std::size_t offset) {
  const abi::function_map map = abi::read_function_map(maps.bytes.subspan(offset));
  switch (map.error) {
    case abi::map_error::none:
      break;
    case abi::map_error::other_version:
      reject_record(offset,
                    llvm::formatv("has map version {0}, but this weft-maps reads version {1}",
                                  unsigned{map.version}, unsigned{abi::map_version}));
    case abi::map_error::truncated:
      reject_record(offset, "is truncated");
    case abi::map_error::corrupt:
      reject_record(offset, "is corrupt");
  }
  if (abi::pointer_table(map).for_each_row([](auto&&...) {}) != abi::map_error::none) {
    reject_record(offset, "is corrupt: its pointer table is malformed");
  }
  return map;
}

std::optional<location> find_start(const elf_file& file, location record,
                                   const abi::function_map& map) {
  if (file.is_linked()) return record + map.function_distance;
  // The linker has yet to fill in the distance.
  const relocation* field = file.relocation_in(record + abi::map_function_field, 1);
  return field == nullptr ? std::nullopt : field->target;
}

function read_function(const elf_file& file, const section& maps, std::size_t offset) {
  const abi::function_map map = read_map(maps, offset);
  const std::optional<location> start = find_start(file, maps.start + offset, map);
  const section* text = start ? file.section_at(*start) : nullptr;
  if (text == nullptr || !text->executable) {
    reject_record(offset, "is corrupt: it points at no code");
  }
  const auto code = text->bytes.subspan(start->address - text->start.address);
  if (map.function_size > code.size()) {
    reject_record(offset, "is corrupt: its function runs past the end of the code");
  }
  std::string name = file.name_at(*start);
  if (name.empty()) name = llvm::formatv("<unnamed {0:x}>", start->address);
  return {.file = &file,
          .member = {},
          .section_name = text->name,
          .name = std::move(name),
          .start = *start,
          .record = maps.start + offset,
          .code = code.first(map.function_size),
          .map = map};
}

}  // namespace

program::program(const std::string& path) {
  auto opened =
      llvm::MemoryBuffer::getFile(path, /*IsText=*/false, /*RequiresNullTerminator=*/false);
  if (!opened) throw input_error(opened.getError().message());
  buffer_ = std::move(*opened);

  if (llvm::identify_magic(buffer_->getBuffer()) == llvm::file_magic::archive) {
    read_archive();
  } else if (is_elf(*buffer_)) {
    read_file(*buffer_, {});
  } else {
    throw input_error("not an ELF object, archive, shared library or executable");
  }
  if (functions_.empty()) {
    throw input_error("no maps: no function in it was compiled with Weft's plugin");
  }
}

program::~program() = default;

void program::read_archive() {
  archive_ = require(llvm::object::Archive::create(*buffer_));
  llvm::Error error = llvm::Error::success();
  // An exception must not leave the loop while `error` is unchecked.
  std::vector<llvm::object::Archive::Child> children;
  for (const auto& child : archive_->children(error)) children.push_back(child);
  require(std::move(error));

  for (const llvm::object::Archive::Child& child : children) {
    const llvm::StringRef member = require(child.getName());
    try {
      const llvm::MemoryBufferRef buffer = require(child.getMemoryBufferRef());
      if (is_elf(buffer)) read_file(buffer, member);
    } catch (const input_error& problem) {
      throw input_error(member.str() + ": " + problem.what());
    }
  }
}

void program::read_file(llvm::MemoryBufferRef buffer, std::string_view member) {
  const elf_file& file = *files_.emplace_back(std::make_unique<elf_file>(buffer));
  const auto earlier = std::ssize(functions_);
  for (const section& maps : file.sections()) {
    if (maps.name != abi::map_section_name) continue;
    for (std::size_t offset = 0; offset < maps.bytes.size();) {
      function& added = functions_.emplace_back(read_function(file, maps, offset));
      added.member = member;
      offset += added.map.record_size;
    }
  }
  std::ranges::sort(std::span(functions_).subspan(earlier), {}, &function::start);
}

}  // namespace weft::inspect
