// An environment is a list of scopes, and a scope is a list of (symbol . value). A closure is
// ((parameters . body) . environment). The empty list is false.

#include "evaluate.hpp"

#include <algorithm>
#include <array>
#include <cstdio>
#include <functional>
#include <vector>
#include <weft/task.hpp>

#include "syntax.hpp"

namespace lisp {
namespace {

cell* apply(cell* function, cell* arguments);

cell* second(cell* list) { return car(cdr(list)); }
cell* truth(bool value) { return value ? number(1) : nullptr; }

template <typename Operation>
cell* arithmetic(cell* arguments) {
  // Unsigned, so that it wraps round.
  const std::uint64_t left = value_of(car(arguments));
  const std::uint64_t right = value_of(second(arguments));
  return number(static_cast<std::int64_t>(Operation{}(left, right)));
}

/// (parallel n f) is the list of (f 0) to (f n-1), each from a goroutine of its own. The function
/// is a root while it waits in their closures, and so is each result while it waits in its task.
cell* parallel(cell* arguments) {
  std::vector<weft::task<cell*>> tasks(std::max<std::int64_t>(value_of(car(arguments)), 0));
  for (std::int64_t index = 0; weft::task<cell*>& task : tasks) {
    task = weft::spawn(apply, second(arguments), cons(number(index++), nullptr));
  }
  cell* results = nullptr;
  for (; !tasks.empty(); tasks.pop_back()) results = cons(tasks.back().get(), results);
  return results;
}

struct primitive {
  const char* name;
  cell* (*call)(cell* arguments);
};

constexpr auto primitives = std::to_array<primitive>({
    {"+", arithmetic<std::plus<>>},
    {"-", arithmetic<std::minus<>>},
    {"*", arithmetic<std::multiplies<>>},
    {"<", [](cell* list) { return truth(value_of(car(list)) < value_of(second(list))); }},
    {"=", [](cell* list) { return truth(value_of(car(list)) == value_of(second(list))); }},
    {"cons", [](cell* list) { return cons(car(list), second(list)); }},
    {"car", [](cell* list) { return car(car(list)); }},
    {"cdr", [](cell* list) { return cdr(car(list)); }},
    {"set-car!", [](cell* list) { return expect(car(list), kind::pair).first = second(list); }},
    // A new pair, so that nothing else points at it.
    {"disguised-cons", [](cell* list) { return disguise(cons(car(list), second(list))); }},
    {"parallel", parallel},
    {"print",
     [](cell* list) {
       std::puts(to_text(car(list)).c_str());
       return car(list);
     }},
});

void define(cell* environment, cell* name, cell* value) {
  environment->first = cons(cons(&expect(name, kind::symbol), value), environment->first);
}

cell* look_up(const cell* name, const cell* environment) {
  for (; environment != nullptr; environment = environment->rest) {
    for (cell* scope = environment->first; scope != nullptr; scope = cdr(scope)) {
      if (car(car(scope))->integer == name->integer) return cdr(car(scope));
    }
  }
  throw error(to_text(name) + " is not defined");
}

cell* evaluate(cell* expression, cell* environment);

cell* evaluate_each(cell* list, cell* environment) {
  if (list == nullptr) return nullptr;
  cell* first = evaluate(car(list), environment);
  return cons(first, evaluate_each(cdr(list), environment));
}

cell* evaluate(cell* expression, cell* environment) {
  if (expression == nullptr || expression->type == kind::number) return expression;
  if (expression->type == kind::symbol) return look_up(expression, environment);
  cell* head = car(expression);
  cell* operands = cdr(expression);
  switch (head != nullptr && head->type == kind::symbol ? head->integer : -1) {
    case quote_form:
      return car(operands);
    case if_form:
      return evaluate(second(evaluate(car(operands), environment) ? operands : cdr(operands)),
                      environment);
    case define_form:
      define(environment, car(operands), evaluate(second(operands), environment));
      return nullptr;
    case lambda_form:
      return make(kind::closure, operands, environment);
    default: {
      cell* function = evaluate(head, environment);
      return apply(function, evaluate_each(operands, environment));
    }
  }
}

cell* apply(cell* function, cell* arguments) {
  if (function != nullptr && function->type == kind::primitive) {
    return primitives[function->integer].call(arguments);
  }
  cell* environment = cons(nullptr, expect(function, kind::closure).rest);
  for (cell* names = car(function->first); names != nullptr; names = cdr(names)) {
    define(environment, car(names), car(arguments));
    arguments = cdr(arguments);
  }
  return evaluate_all(cdr(function->first), environment);
}

}  // namespace

cell* standard_environment() {
  cell* environment = cons(nullptr, nullptr);
  for (std::int64_t index = 0; const primitive& each : primitives) {
    define(environment, symbol(each.name), make_atom(kind::primitive, index++));
  }
  return environment;
}

cell* evaluate_all(cell* expressions, cell* environment) {
  cell* value = nullptr;
  for (; expressions != nullptr; expressions = cdr(expressions)) {
    value = evaluate(car(expressions), environment);
  }
  return value;
}

// The classic case. Between the two casts no register holds the object's address, so even a
// conservative collector would free it. Weft makes those instructions an unsafe range:
//
//   weft-maps weft-lisp --function disguise
[[gnu::noinline]] cell* disguise(cell* object) {
  // Volatile, or the compiler would see that the two steps cancel.
  static const volatile std::uintptr_t key = 0x5a5a'5a5a'5a5a'5a5a;
  const std::uintptr_t hidden = reinterpret_cast<std::uintptr_t>(object) ^ key;
  return reinterpret_cast<cell*>(hidden ^ key);
}

}  // namespace lisp
