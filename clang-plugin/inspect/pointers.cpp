#include "pointers.hpp"

#include <llvm/ADT/StringExtras.h>
#include <llvm/Support/FormatVariadic.h>

#include "target/inspection.hpp"

namespace weft::inspect {

std::vector<std::string> register_names(const abi::pointer_map& map) {
  std::vector<std::string> names;
  for (std::uint32_t rest = map.general_registers(); rest != 0; rest &= rest - 1) {
    names.push_back(target::general_register_name(std::countr_zero(rest)));
  }
  for (std::uint32_t rest = map.vector_registers(); rest != 0; rest &= rest - 1) {
    names.push_back(target::vector_register_name(std::countr_zero(rest)));
  }
  return names;
}

std::string describe(const abi::pointer_map& map) {
  std::vector<std::string> parts = register_names(map);
  map.for_each_slot([&](const abi::stack_slot& slot) {
    const auto last = slot.offset + abi::word_size * (static_cast<std::int64_t>(slot.words) - 1);
    parts.push_back(slot.words == 1 ? llvm::formatv("[{0}]", slot.offset).str()
                                    : llvm::formatv("[{0}..{1}]", slot.offset, last).str());
  });
  return llvm::join(parts, " ");
}

}  // namespace weft::inspect
