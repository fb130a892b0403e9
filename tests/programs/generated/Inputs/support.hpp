// What generated programs are built on: values made from a key, and digests of those values.
#pragma once

#include <alloca.h>

#include <csetjmp>
#include <cstdarg>

#include "workload.h"

using word = unsigned long;
using floats_4 = float __attribute__((vector_size(16)));
using longs_2 = long __attribute__((vector_size(16)));
using doubles_4 = double __attribute__((vector_size(32)));
using complex_long = _Complex long double;
using complex_float = _Complex float;

// Everything that happens in a call tree, in order, goes into `hash`.
struct trail {
  word hash;
  // Where a longjmp may go without skipping a destructor, if anywhere.
  std::jmp_buf* landing;
};

[[gnu::always_inline]] static inline word mix(word left, word right) {
  const word product = (left ^ right) * 0x9e3779b97f4a7c15;
  return (product ^ (product >> 29)) + right;
}

[[gnu::always_inline]] static inline void note(trail* path, word event) {
  path->hash = mix(path->hash, event);
}

// A structure has `fill` and `digest` as members.
template <class type>
static void fill(type& value, word key) {
  if constexpr (__is_class(type)) {
    value.fill(key);
  } else if constexpr (requires { value[0]; }) {
    for (word index = 0; index < sizeof value / sizeof value[0]; ++index) {
      __remove_cvref(decltype(value[0])) element;
      fill(element, mix(key, index));
      value[index] = element;
    }
  } else if constexpr (__is_same(type, complex_long) || __is_same(type, complex_float)) {
    value = type{static_cast<float>(key % 1000), static_cast<float>(key % 777)};
  } else if constexpr (__is_floating_point(type)) {
    value = static_cast<type>(key % 100'000) / 8;
  } else {
    value = static_cast<type>(static_cast<__int128>(key) * static_cast<long>(key));
  }
}

template <class type>
static word digest(const type& value) {
  if constexpr (__is_class(type)) {
    // An over-aligned argument or result must still be aligned after a change of stack.
    const void* address = &value;
    escape(&address);
    REQUIRE(reinterpret_cast<word>(address) % alignof(type) == 0);
    return value.digest();
  } else if constexpr (requires { value[0]; }) {
    word hash = 0;
    for (word index = 0; index < sizeof value / sizeof value[0]; ++index) {
      hash = mix(hash, digest(+value[index]));
    }
    return hash;
  } else if constexpr (__is_same(type, complex_long) || __is_same(type, complex_float)) {
    return mix(digest(+__real__ value), digest(+__imag__ value));
  } else if constexpr (__is_floating_point(type)) {
    return static_cast<word>(value * 8);
  } else {
    return mix(static_cast<word>(value), static_cast<word>(static_cast<__int128>(value) >> 64));
  }
}

template <class type>
[[gnu::always_inline]] static inline type make(word key) {
  type value;
  fill(value, key);
  return value;
}

// Keeps the optimiser from turning an indirect call into a direct one.
template <class function>
[[gnu::always_inline]] static inline function* hide(function* target) {
  escape(&target);
  return target;
}

static inline void paint(void* memory, word size, word key) {
  escape(memset(memory, static_cast<int>(key), size));
}

static inline void require_paint(const void* memory, word size, word key) {
  const auto* bytes = static_cast<const unsigned char*>(memory);
  REQUIRE(bytes[0] == static_cast<unsigned char>(key) && memcmp(bytes, bytes + 1, size - 1) == 0);
}

// Leaves its mark when it is destroyed. No longjmp may pass it.
class cleanup {
 public:
  explicit cleanup(trail* path) : path_(path), landing_(path->landing) { path->landing = nullptr; }
  ~cleanup() {
    path_->landing = landing_;
    note(path_, 'c');
  }
  cleanup(const cleanup&) = delete;
  cleanup& operator=(const cleanup&) = delete;

 private:
  trail* path_;
  std::jmp_buf* landing_;
};

// Calls `root` with several keys, each time a little deeper in the stack.
static inline void explore(int seed, FILE* report, void (*root)(trail*, word)) {
  for (word round = 0; round < 8; ++round) {
    trail path{0, nullptr};
    escape(alloca(round * 40 + 1));
    try {
      hide(root)(&path, mix(seed, round));
    } catch (word thrown) {
      note(&path, thrown);
    }
    fprintf(report, "seed %d round %lu: %lx\n", seed, round, path.hash);
  }
}
