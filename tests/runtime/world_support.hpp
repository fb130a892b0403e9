// What the tests of <weft/world.hpp> share.
#pragma once

#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <optional>

#include "support.hpp"

namespace weft_test {

// Stands for an address that has never been seen before. Holding a mark does not hold the address,
// so only a frame that has asked for it can make it a root.
class mark {
 public:
  [[nodiscard, gnu::noinline]] long* address() const { return opaque(words.data()) + index_; }

  template <class Source>
  [[nodiscard]] bool is_root_of(const Source& source) const {
    bool found = false;
    source.for_each_root([&](void* word) { found |= word == address(); });
    return found;
  }

  [[nodiscard]] bool is_root() const {
    bool found = false;
    weft::stop_the_world([&](const weft::world& world) { found = is_root_of(world); });
    return found;
  }

 private:
  static inline std::array<long, 1 << 20> words;
  static inline std::atomic<int> marks = 0;
  int index_ = ++marks;
};

// Keeps a pointer live up to here.
[[gnu::always_inline]] inline void use(const long* pointer) {
  static_cast<void>(*static_cast<const volatile long*>(pointer));
}

inline std::optional<weft::goroutine_status> status_of(std::uint64_t id) {
  std::optional<weft::goroutine_status> status;
  weft::suspend(id, [&](weft::goroutine_view view) { status = view.state(); });
  return status;
}

// A goroutine that is waited for at the end of the scope.
class subject {
 public:
  template <class Body>
  explicit subject(Body body) {
    finished_.go([this, body] {
      id_.add(static_cast<long>(weft::goroutine_id()));
      body();
    });
    EXPECT_TRUE(eventually([this] { return id() != 0; }));
  }
  subject(const subject&) = delete;
  subject& operator=(const subject&) = delete;
  ~subject() { finished_.wait(); }

  [[nodiscard]] std::uint64_t id() const { return id_.get(); }

  void await(weft::goroutine_status wanted) const {
    EXPECT_TRUE(eventually([&] { return status_of(id()) == wanted; }));
  }

 private:
  counter id_;
  weft::wait_group finished_;
};

// A pipe, in whose `read` a goroutine can be left blocked.
class blocking_pipe {
 public:
  blocking_pipe() { EXPECT_EQ(pipe(ends_.data()), 0); }
  blocking_pipe(const blocking_pipe&) = delete;
  blocking_pipe& operator=(const blocking_pipe&) = delete;
  ~blocking_pipe() { std::ranges::for_each(ends_, close); }

  [[gnu::always_inline]] void wait(long* buffer) const { EXPECT_EQ(read(ends_[0], buffer, 1), 1); }
  void release() const { EXPECT_EQ(write(ends_[1], "", 1), 1); }

 private:
  std::array<int, 2> ends_{};
};

}  // namespace weft_test
