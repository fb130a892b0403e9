// Every spelling of [[nosplit]] and [[weft::nopreempt]], on every kind of function.
//
// RUN: %clangxx -std=c++20 -fplugin=%plugin -Werror -Wall -Wextra -I%include -O0 -c %s -o %t.O0.o
// RUN: %clangxx -std=c++20 -fplugin=%plugin -Werror -Wall -Wextra -I%include -O2 -c %s -o %t.O2.o
// RUN: %weft-maps %t.O0.o --json | %python %S/Inputs/check_names.py | FileCheck %s
// RUN: %weft-maps %t.O2.o --json | %python %S/Inputs/check_names.py | FileCheck %s
// CHECK: nosplit 13, nopreempt 4

#include <weft/attributes.hpp>

#if __has_attribute(nosplit)

volatile int sink;

[[nosplit]] void nosplit_plain() { sink = 1; }
[[weft::nosplit]] void nosplit_scoped() { sink = 2; }
__attribute__((nosplit)) void nosplit_gnu() { sink = 3; }
WEFT_NOSPLIT void nosplit_macro() { sink = 4; }

[[nosplit]] void nosplit_declared_first();
void nosplit_declared_first() { sink = 5; }

[[nosplit]] static void nosplit_local() { sink = 6; }
[[nosplit]] inline void nosplit_inline() { sink = 7; }

template <int Value>
[[nosplit]] void nosplit_template() {
  sink = Value;
}

template <typename T>
struct box {
  [[nosplit]] void nosplit_member() { sink = 9; }
  [[weft::nopreempt]] static void nopreempt_member();
};

template <typename T>
void box<T>::nopreempt_member() {
  sink = 10;
}

struct nosplit_constructed {
  [[nosplit]] nosplit_constructed() { sink = 11; }
};

[[weft::nopreempt]] void nopreempt_scoped() {
  volatile char large[4096];
  large[sink] = 1;
}
__attribute__((nopreempt)) void nopreempt_gnu() { sink = 12; }
WEFT_NOPREEMPT void nopreempt_macro() { sink = 13; }

struct nosplit_tag {};

void ordinary() {
  nosplit_local();
  nosplit_inline();
  nosplit_template<8>();
  box<int>().nosplit_member();
  box<int>::nopreempt_member();
  const nosplit_constructed object;
  [](nosplit_tag) __attribute__((nosplit)) { sink = 14; }({});
  [](nosplit_tag, int) WEFT_NOSPLIT { sink = 15; }({}, 0);
#pragma clang diagnostic ignored "-Wc++23-lambda-attributes"
  [] [[nosplit]] (auto) { sink = 16; }(nosplit_tag{});
}

#endif
