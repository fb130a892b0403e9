// From text to cells and back.
#pragma once

#include <string>
#include <string_view>

#include "heap.hpp"

namespace lisp {

/// The first symbols, by index.
enum keyword : std::uint8_t { quote_form, if_form, define_form, lambda_form };

/// Only one goroutine may read, and not while another prints.
cell* symbol(std::string_view name);
/// The list of all the expressions in `text`.
cell* read(std::string_view text);

std::string to_text(const cell* value);

}  // namespace lisp
