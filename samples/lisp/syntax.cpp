#include "syntax.hpp"

#include <algorithm>
#include <charconv>
#include <vector>

namespace lisp {
namespace {

std::vector<std::string> symbol_names = {"quote", "if", "define", "lambda"};

void skip_space(std::string_view& text) {
  for (;;) {
    text.remove_prefix(std::min(text.find_first_not_of(" \t\r\n"), text.size()));
    if (!text.starts_with(';')) return;
    text.remove_prefix(std::min(text.find('\n'), text.size()));
  }
}

bool consume(std::string_view& text, char wanted) {
  skip_space(text);
  if (!text.starts_with(wanted)) return false;
  text.remove_prefix(1);
  return true;
}

cell* read_atom(std::string_view& text) {
  const std::string_view token = text.substr(0, text.find_first_of(" \t\r\n();"));
  if (token.empty()) throw error(text.empty() ? "unexpected end of text" : "unexpected )");
  text.remove_prefix(token.size());
  std::int64_t value = 0;
  const char* end = token.data() + token.size();
  const auto [stop, failure] = std::from_chars(&token.front(), end, value);
  if (stop != end) return symbol(token);
  if (failure != std::errc{}) throw error(std::string(token) + " is too large");
  return number(value);
}

cell* read_list(std::string_view& text, bool parenthesised);

cell* read_expression(std::string_view& text) {
  if (consume(text, '(')) return read_list(text, true);
  if (consume(text, '\'')) return cons(symbol("quote"), cons(read_expression(text), nullptr));
  return read_atom(text);
}

cell* read_list(std::string_view& text, bool parenthesised) {
  skip_space(text);
  if (parenthesised ? consume(text, ')') : text.empty()) return nullptr;
  cell* first = read_expression(text);
  return cons(first, read_list(text, parenthesised));
}

std::string list_to_text(const cell* list) {
  std::string text = "(";
  for (; list != nullptr && list->type == kind::pair; list = list->rest) {
    text += to_text(list->first) + (list->rest != nullptr ? " " : "");
  }
  return text + (list != nullptr ? ". " + to_text(list) : "") + ")";
}

}  // namespace

cell* symbol(std::string_view name) {
  const auto index = std::ranges::find(symbol_names, name) - symbol_names.begin();
  if (index == std::ssize(symbol_names)) symbol_names.emplace_back(name);
  return make_atom(kind::symbol, index);
}

cell* read(std::string_view text) { return read_list(text, false); }

std::string to_text(const cell* value) {
  switch (value != nullptr ? value->type : kind::pair) {
    case kind::number:
      return std::to_string(value->integer);
    case kind::symbol:
      return symbol_names[value->integer];
    case kind::pair:
      return list_to_text(value);
    case kind::freed:
      throw error("a freed cell is in use");
    default:
      return "<function>";
  }
}

}  // namespace lisp
