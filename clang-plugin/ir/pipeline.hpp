// Where the IR passes join Clang's optimisation pipeline.
#pragma once

#include <cstdint>

namespace llvm {
class PassBuilder;  // NOLINT(readability-identifier-naming): LLVM's name
}

namespace weft::plugin {

enum class code_kind : std::uint8_t { managed, runtime };

void add_ir_passes(llvm::PassBuilder& builder, code_kind kind);

}  // namespace weft::plugin
