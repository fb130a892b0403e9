#include "report.hpp"

#include <llvm/Support/FormatVariadic.h>
#include <llvm/Support/JSON.h>

#include <algorithm>
#include <array>
#include <cstddef>
#include <string_view>
#include <utility>

#include "pointers.hpp"

namespace weft::inspect {
namespace {

namespace flag = abi::function_flag;

struct named_flag {
  std::uint64_t bit;
  llvm::StringLiteral name;
};

constexpr std::array attributes = {named_flag{flag::nosplit, "nosplit"},
                                   named_flag{flag::nopreempt, "nopreempt"},
                                   named_flag{flag::runtime, "runtime"}};

std::uint64_t unsafe_bytes(const function& subject) {
  std::uint64_t total = 0;
  subject.map.for_each_unsafe_range(
      [&](const abi::unsafe_range& range) { total += range.end - range.begin; });
  return total;
}

/// ELF names are bytes, and JSON strings must be UTF-8.
std::string json_text(llvm::StringRef bytes) {
  return llvm::json::isUTF8(bytes) ? bytes.str() : llvm::json::fixUTF8(bytes);
}

void write_pointer_map(llvm::json::OStream& json, const abi::pointer_map& map) {
  json.attribute("registers", llvm::json::Array(register_names(map)));
  json.attributeArray("stack_slots", [&] {
    map.for_each_slot([&](const abi::stack_slot& slot) {
      for (std::int64_t word = 0; std::cmp_less(word, slot.words); ++word) {
        json.value(slot.offset + word * abi::word_size);
      }
    });
  });
}

void write_function(llvm::json::OStream& json, const function& subject) {
  json.attribute("name", json_text(subject.name));
  if (!subject.member.empty()) json.attribute("member", json_text(subject.member));
  json.attribute("section", json_text(subject.section_name));
  json.attribute("address", subject.start.address);
  json.attribute("size", subject.map.function_size);
  json.attribute("frame_size", subject.map.frame_size);
  json.attribute("dynamic_frame", subject.map.has(flag::dynamic_frame));
  for (const auto& [bit, name] : attributes) json.attribute(name, subject.map.has(bit));
  json.attribute("stack_check", subject.map.has(flag::stack_check));
  json.attributeArray("unsafe_ranges", [&] {
    subject.map.for_each_unsafe_range([&](const abi::unsafe_range& range) {
      json.object([&] {
        json.attribute("begin", range.begin);
        json.attribute("end", range.end);
        json.attribute("reason", llvm::StringRef(abi::name_of(range.reason)));
      });
    });
  });
  json.attributeArray("pointer_maps", [&] {
    abi::pointer_table(subject.map)
        .for_each_row([&](std::uint64_t begin, std::uint64_t end, const abi::pointer_map& map) {
          json.object([&] {
            json.attribute("begin", begin);
            json.attribute("end", end);
            write_pointer_map(json, map);
          });
        });
  });
}

void print_share(llvm::raw_ostream& out, const llvm::Twine& label, std::uint64_t part,
                 std::uint64_t whole) {
  const double share = whole == 0 ? 0 : static_cast<double>(part) / static_cast<double>(whole);
  out << llvm::formatv("{0,-20} {1,10} {2,7:P1}\n", label.str(), part, share);
}

}  // namespace

std::string title_of(const function& subject) {
  std::string title = subject.name;
  for (const auto& [bit, name] : attributes) {
    if (subject.map.has(bit)) title += llvm::formatv(" [{0}]", name);
  }
  if (!subject.member.empty()) title += llvm::formatv(" in {0}", subject.member);
  return title;
}

std::string frame_of(const function& subject) {
  return std::to_string(subject.map.frame_size) + (subject.map.has(flag::dynamic_frame) ? "+" : "");
}

void print_table(llvm::raw_ostream& out, std::span<const function> functions) {
  constexpr const char* row = "{0,10:x} {1,7} {2,7} {3,5} {4,7}  {5}\n";
  out << "   address    size   frame check  unsafe  function\n";
  for (const function& subject : functions) {
    out << llvm::formatv(row, subject.start.address, subject.map.function_size, frame_of(subject),
                         subject.map.has(flag::stack_check) ? "yes" : "no", unsafe_bytes(subject),
                         title_of(subject));
  }
}

void print_json(llvm::raw_ostream& out, std::span<const function> functions) {
  llvm::json::OStream json(out, /*IndentSize=*/2);
  json.object([&] {
    json.attributeArray("functions", [&] {
      for (const function& subject : functions) json.object([&] { write_function(json, subject); });
    });
  });
  out << '\n';
}

void print_statistics(llvm::raw_ostream& out, std::span<const function> functions) {
  std::uint64_t code = 0;
  std::uint64_t maps = 0;
  std::uint64_t pointer_tables = 0;
  std::uint64_t unsafe = 0;
  std::array<std::uint64_t, abi::unsafe_reason_names.size()> by_reason{};
  for (const function& subject : functions) {
    code += subject.map.function_size;
    maps += subject.map.record_size;
    pointer_tables += subject.map.pointer_table.size();
    unsafe += unsafe_bytes(subject);
    subject.map.for_each_unsafe_range([&](const abi::unsafe_range& range) {
      by_reason[static_cast<std::size_t>(range.reason)] += range.end - range.begin;
    });
  }
  const auto print_count = [&](llvm::StringRef name, std::uint64_t bit) {
    const auto has_bit = [bit](const function& subject) { return subject.map.has(bit); };
    print_share(out, "  " + name, std::ranges::count_if(functions, has_bit), functions.size());
  };

  print_share(out, "functions", functions.size(), functions.size());
  print_count("with a stack check", flag::stack_check);
  for (const auto& [bit, name] : attributes) print_count(name, bit);
  print_share(out, "code bytes", code, code);
  print_share(out, "unsafe bytes", unsafe, code);
  for (std::size_t reason = 0; reason < by_reason.size(); ++reason) {
    print_share(out, "  " + llvm::StringRef(abi::unsafe_reason_names[reason]), by_reason[reason],
                code);
  }
  print_share(out, "map bytes", maps, code);
  print_share(out, "  pointer tables", pointer_tables, code);
}

void print_verdict(llvm::raw_ostream& out, std::span<const function> functions, std::uint64_t pc) {
  if (functions.empty()) {
    out << llvm::formatv("{0:x} is in no managed function\n", pc)
        << "  unsafe (no map): a goroutine is not preempted here\n";
  }
  for (const function& subject : functions) {
    const std::uint64_t offset = pc - subject.start.address;
    out << llvm::formatv("{0:x} is {1} bytes into {2}\n", pc, offset, title_of(subject));
    if (const auto reason = subject.map.unsafe_at(offset)) {
      out << "  unsafe (" << abi::name_of(*reason) << "): a goroutine is not preempted here\n";
    } else {
      out << "  safe: a goroutine may be preempted here\n";
    }
    const std::string pointers = describe(abi::pointer_table(subject.map).at(offset));
    out << "  pointers: " << (pointers.empty() ? "none" : pointers) << '\n';
    if (subject.map.has(flag::dynamic_frame)) out << "  and any word that alloca has added\n";
  }
}

}  // namespace weft::inspect
