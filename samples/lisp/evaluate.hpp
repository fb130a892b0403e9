#pragma once

#include "heap.hpp"

namespace lisp {

/// An environment that holds the primitives.
cell* standard_environment();

/// Evaluates a list of expressions in order, and gives the value of the last.
cell* evaluate_all(cell* expressions, cell* environment);

/// Gives its argument back, having kept it for a while only as an integer.
cell* disguise(cell* object);

}  // namespace lisp
