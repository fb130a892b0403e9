#include "listing.hpp"

#include <llvm/DebugInfo/DWARF/DWARFContext.h>
#include <llvm/Support/BuryPointer.h>
#include <llvm/Support/CrashRecoveryContext.h>
#include <llvm/Support/FileSystem.h>
#include <llvm/Support/Format.h>
#include <llvm/Support/FormatVariadic.h>
#include <llvm/Support/LineIterator.h>
#include <llvm/Support/MemoryBuffer.h>
#include <llvm/Support/Path.h>
#include <llvm/Support/WithColor.h>

#include <map>
#include <memory>
#include <optional>
#include <string>

#include "disassembler.hpp"
#include "input_error.hpp"
#include "pointers.hpp"
#include "report.hpp"

namespace weft::inspect {
namespace {

static_assert(location::any_section == llvm::object::SectionedAddress::UndefSection);

class source_lines {
 public:
  /// "FILE:LINE  TEXT" for the code at `place`; empty if the file does not say.
  std::string describe(const elf_file& file, location place) {
    const std::optional<llvm::DILineInfo> found = look_up(file, place);
    if (!found || found->Line == 0) return "";
    const std::string line =
        llvm::formatv("{0}:{1}  {2}", llvm::sys::path::filename(found->FileName), found->Line,
                      text_of(found->FileName, found->Line));
    return llvm::StringRef(line).rtrim().str();
  }

 private:
  std::optional<llvm::DILineInfo> look_up(const elf_file& file, location place) {
    auto& debug_information = debug_information_[&file];
    std::optional<llvm::DILineInfo> found;
    // LLVM's reader of debug information trusts its input, and crashes on some malformed tables.
    llvm::CrashRecoveryContext::Enable();
    const bool survived = llvm::CrashRecoveryContext().RunSafely([&] {
      if (!debug_information) debug_information = llvm::DWARFContext::create(file.object());
      found = debug_information->getLineInfoForAddress(
          {place.address, place.section},
          llvm::DILineInfoSpecifier::FileLineInfoKind::AbsoluteFilePath);
    });
    if (survived) return found;
    // It was left half built, so it cannot be destroyed.
    llvm::BuryPointer(std::move(debug_information));
    throw input_error("corrupt debug information");
  }

  llvm::StringRef text_of(const std::string& path, std::int64_t number) {
    auto [entry, is_new] = sources_.try_emplace(path);
    // Code that was compiled from /dev/stdin must not make this read the terminal.
    if (is_new && llvm::sys::fs::is_regular_file(path)) {
      if (auto opened = llvm::MemoryBuffer::getFile(path)) entry->second = std::move(*opened);
    }
    if (!entry->second) return "";
    for (llvm::line_iterator line(*entry->second); !line.is_at_end(); ++line) {
      if (line.line_number() == number) return line->trim();
    }
    return "";
  }

  std::map<const elf_file*, std::unique_ptr<llvm::DWARFContext>> debug_information_;
  std::map<std::string, std::unique_ptr<llvm::MemoryBuffer>> sources_;
};

void print_heading(llvm::raw_ostream& out, const function& subject) {
  llvm::WithColor(out, llvm::raw_ostream::SAVEDCOLOR, /*Bold=*/true) << title_of(subject);
  out << llvm::formatv(
      "\n{0} bytes, frame {1}, {2}\n", subject.map.function_size, frame_of(subject),
      subject.map.has(abi::function_flag::stack_check) ? "stack check" : "no stack check");
}

void print_instruction(llvm::raw_ostream& out, const function& subject, const instruction& step,
                       const std::string& pointers) {
  const auto reason = subject.map.unsafe_at(step.offset);
  const std::string safety =
      reason ? llvm::formatv("unsafe: {0}", abi::name_of(*reason)).str() : "safe";
  out << llvm::formatv("{0,10:x}  ", subject.start.address + step.offset);
  llvm::WithColor(out, reason ? llvm::raw_ostream::RED : llvm::raw_ostream::GREEN)
      << llvm::formatv("{0,-28}", safety);
  const bool annotated = !pointers.empty() || !step.reference.empty();
  out << llvm::left_justify(step.text, annotated ? 36 : 0);
  if (!pointers.empty()) {
    llvm::WithColor(out, llvm::raw_ostream::YELLOW) << "  {" << pointers << '}';
  }
  if (!step.reference.empty()) out << "  # " << step.reference;
  out << '\n';
}

}  // namespace

void print_listing(llvm::raw_ostream& out, std::span<const function> functions) {
  source_lines sources;
  for (const function& subject : functions) {
    if (&subject != functions.data()) out << '\n';
    print_heading(out, subject);
    std::map<std::uint64_t, std::string> pointers_before;
    abi::pointer_table(subject.map).for_each_row([&](auto, std::uint64_t end, const auto& map) {
      pointers_before[end] = describe(map);
    });
    std::string shown;
    const std::vector<instruction> code = disassemble(subject);
    for (const instruction& step : code) {
      std::string line = sources.describe(*subject.file, subject.start + step.offset);
      if (!line.empty() && line != shown) {
        llvm::WithColor(out, llvm::raw_ostream::CYAN) << line;
        out << '\n';
        shown = std::move(line);
      }
      // Nothing stops in a stack check, and the trailer never runs.
      const bool mapped = subject.map.unsafe_at(step.offset) != abi::unsafe_reason::stack_check &&
                          &step != &code.back();
      print_instruction(out, subject, step,
                        mapped ? pointers_before.upper_bound(step.offset)->second : "");
    }
  }
}

}  // namespace weft::inspect
