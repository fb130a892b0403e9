// Reads through ELFFile, which reports every malformed table, where ObjectFile's iterators abort.
#include "elf_file.hpp"

#include <llvm/Demangle/Demangle.h>
#include <llvm/Object/ELFObjectFile.h>

#include <algorithm>
#include <iterator>

#include "input_error.hpp"
#include "target/inspection.hpp"

namespace weft::inspect {

namespace elf = llvm::ELF;

class elf_file::reader {
 public:
  reader(elf_file& file, const llvm::object::ELF64LEFile& image)
      : file_(file), image_(image), headers_(require(image.sections())) {}

  void read() {
    const llvm::StringRef names = require(image_.getSectionStringTable(headers_));
    for (const section_header& header : headers_) {
      if (is_loaded(header)) read_section(header, require(image_.getSectionName(header, names)));
      if (header.sh_type == elf::SHT_SYMTAB_SHNDX) {
        extended_indices_ = require(image_.getSHNDXTable(header));
      }
    }
    for (const section_header& header : headers_) {
      if (header.sh_type == elf::SHT_SYMTAB || header.sh_type == elf::SHT_DYNSYM) {
        read_symbols(header);
      } else if (header.sh_type == elf::SHT_RELA && header.sh_link != 0) {
        read_relocations(header);
      }
    }
    std::ranges::sort(file_.sections_, {}, &section::start);
  }

 private:
  using section_header = llvm::object::ELF64LE::Shdr;
  using symbol_entry = llvm::object::ELF64LE::Sym;

  static bool is_loaded(const section_header& header) {
    return (header.sh_flags & elf::SHF_ALLOC) != 0 && header.sh_type != elf::SHT_NOBITS &&
           header.sh_size != 0;
  }

  location locate(std::uint64_t section_index, std::uint64_t address) const {
    return {file_.linked_ ? location::any_section : section_index, address};
  }

  std::optional<location> locate(const symbol_entry& symbol, const section_header& table) const {
    const section_header* home = require(image_.getSection(symbol, &table, extended_indices_));
    if (home == nullptr || symbol.getType() == elf::STT_TLS) return std::nullopt;
    return locate(home - headers_.data(), symbol.st_value);
  }

  void read_section(const section_header& header, std::string_view name) {
    file_.sections_.push_back({
        .name = name,
        .start = locate(&header - headers_.data(), file_.linked_ ? header.sh_addr.value() : 0),
        .bytes = require(image_.getSectionContents(header)),
        .executable = (header.sh_flags & elf::SHF_EXECINSTR) != 0,
    });
  }

  void read_symbols(const section_header& table) {
    const llvm::StringRef strings = require(image_.getStringTableForSymtab(table));
    for (const symbol_entry& symbol : require(image_.symbols(&table))) {
      const std::string_view name = require(symbol.getName(strings));
      const std::optional<location> place = locate(symbol, table);
      if (!place || name.empty() || symbol.getType() == elf::STT_SECTION) continue;
      // Local symbols come first in a table, so a global name wins; any name beats a mere label.
      if (symbol.getType() == elf::STT_NOTYPE) {
        file_.symbols_.try_emplace(*place, name);
      } else {
        file_.symbols_.insert_or_assign(*place, name);
      }
    }
  }

  void read_relocations(const section_header& header) {
    // A linked file's own relocations are loaded; those that --emit-relocs leaves are not.
    if (!is_loaded(file_.linked_ ? header : *require(image_.getSection(header.sh_info)))) return;
    const section_header& table = *require(image_.getSection(header.sh_link));
    const llvm::StringRef strings = require(image_.getStringTableForSymtab(table));
    for (const auto& entry : require(image_.relas(header))) {
      relocation& added = file_.relocations_[locate(header.sh_info, entry.r_offset)];
      if (const symbol_entry* symbol = require(image_.getRelocationSymbol(entry, &table))) {
        if (symbol->getType() != elf::STT_SECTION) added.symbol = require(symbol->getName(strings));
        if (const auto place = locate(*symbol, table)) added.target = *place + entry.r_addend;
      } else if (entry.getType(false) == target::cpu.relative_relocation) {
        added.target = location{} + entry.r_addend;
      }
    }
  }

  elf_file& file_;
  const llvm::object::ELF64LEFile& image_;
  llvm::ArrayRef<section_header> headers_;
  llvm::ArrayRef<llvm::object::ELF64LE::Word> extended_indices_;
};

elf_file::elf_file(llvm::MemoryBufferRef buffer)
    : object_(require(llvm::object::ObjectFile::createELFObjectFile(buffer))) {
  const auto* typed = llvm::dyn_cast<llvm::object::ELF64LEObjectFile>(object_.get());
  if (typed == nullptr || typed->getELFFile().getHeader().e_machine != target::cpu.elf_machine) {
    throw input_error(std::string("not built for ") + target::cpu.name);
  }
  linked_ = !typed->isRelocatableObject();
  reader(*this, typed->getELFFile()).read();
}

elf_file::~elf_file() = default;

const section* elf_file::section_at(location place) const {
  const auto after = std::ranges::upper_bound(sections_, place, {}, &section::start);
  if (after == sections_.begin()) return nullptr;
  const section& found = *std::prev(after);
  const bool inside = found.start.section == place.section &&
                      place.address - found.start.address < found.bytes.size();
  return inside ? &found : nullptr;
}

std::string elf_file::name_at(location place) const {
  const auto found = symbols_.find(place);
  return found == symbols_.end() ? std::string() : readable_name(found->second);
}

const relocation* elf_file::relocation_in(location place, std::uint64_t size) const {
  const auto found = relocations_.lower_bound(place);
  return found != relocations_.end() && found->first < place + size ? &found->second : nullptr;
}

std::string readable_name(std::string_view symbol) {
  // The plugin gives an inline function a second, private name.
  constexpr std::string_view private_suffix = ".weft";
  if (symbol.ends_with(private_suffix)) symbol.remove_suffix(private_suffix.size());
  return llvm::demangle(symbol);
}

}  // namespace weft::inspect
