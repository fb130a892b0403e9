// The foreign routines that deserve a cheaper route than the gate.
#pragma once

#include <llvm/ADT/StringRef.h>

#include "route.hpp"

namespace weft::plugin {

/// The route to the function with this symbol name: `route::gate` unless it is known.
route route_by_name(llvm::StringRef name);

}  // namespace weft::plugin
