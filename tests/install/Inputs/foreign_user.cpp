// Built without the plugin, and linked first, so that its copies of Weft's templates are kept.
#include <array>
#include <atomic>
#include <cstdio>
#include <weft/weft.hpp>

/// That of app.cpp.
extern "C" int managed_main();

namespace {

// Far more than a new goroutine's segment.
int through_large_frame(int value) {
  std::array<volatile int, 100'000> frame{};
  frame.front() = value;
  return frame.front() + frame.back();
}

int add_up() {
  std::atomic<bool> finished = false;
  const weft::chan<int> numbers;
  weft::task_group group;
  group.go([&] {
    while (!finished) {
    }
  });
  for (int value = 0; value < 100; ++value) {
    group.go([=] { numbers.send(through_large_frame(value)); });
  }
  int sum = 0;
  for (int count = 0; count < 100; ++count) {
    weft::select(
        weft::on_recv(numbers, [&](std::optional<int> value) { sum += value.value_or(0); }));
  }
  finished = true;
  group.wait();
  return sum;
}

}  // namespace

int main() {
  managed_main();
  std::printf("sum %d\n", weft::run(add_up));
}
