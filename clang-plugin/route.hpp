// The ways in which a call can reach its target.
#pragma once

#include <compare>
#include <cstdint>
#include <string>

namespace weft::plugin {

enum class route : std::uint8_t {
  /// Straight to a managed function that the linker cannot replace. Needs no stub.
  direct,
  /// A jump and no more: for what must see the caller's own stack, such as setjmp.
  jump,
  /// To a managed target by a jump, and to any other through the gate.
  gate,
  /// Through the light gate.
  light_gate,
  /// In place if the segment has ample room, and otherwise through the light gate.
  harmless,
  /// From the runtime to a library.
  runtime_gate,
  /// From a nosplit function, which must make room first.
  from_unchecked,
};

/// A few instructions that take a call along its route. They stand where a PLT entry would, and
/// read the target from the GOT, so that the linker and the loader choose it as they always do.
struct stub {
  route way = route::gate;
  /// The symbol called; empty for an indirect call.
  std::string target;
  std::uint64_t argument_bytes = 0;
  /// Only this object file may use the stub, because only it can name the target.
  bool local = false;

  [[nodiscard]] std::string name() const;
  std::strong_ordering operator<=>(const stub&) const = default;
};

}  // namespace weft::plugin
