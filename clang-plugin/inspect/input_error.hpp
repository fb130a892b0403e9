// How weft-maps gives up on its input. Nothing here is thrown through one of LLVM's frames.
#pragma once

#include <llvm/Support/Error.h>

#include <stdexcept>
#include <utility>

namespace weft::inspect {

/// Says what is wrong with the file; `main` adds the file's name.
struct input_error : std::runtime_error {
  using runtime_error::runtime_error;
};

/// Throws if LLVM could not parse a part of the file.
inline void require(llvm::Error error) {
  if (error) throw input_error("truncated or corrupt file: " + llvm::toString(std::move(error)));
}

template <typename T>
T require(llvm::Expected<T> result) {
  require(result.takeError());
  return std::move(*result);
}

}  // namespace weft::inspect
