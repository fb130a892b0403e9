// Misuse ends the process with a message, in release builds too.
//
// RUN: %managed -DNDEBUG %s -o %t
// DEFINE: %{fatal} = %run --procs 2 --no-stress --fatal
// RUN: %{fatal} 'mutex: unlock .* not locked' %t unlock
// RUN: %{fatal} 'shared_mutex: unlock .* not locked' %t unlock-reader
// RUN: %{fatal} 'shared_mutex: unlock_shared .* not locked' %t unlock-writer
// RUN: %{fatal} 'semaphore: negative count' %t negative-semaphore
// RUN: %{fatal} 'semaphore: release\(-1\)' %t negative-release
// RUN: %{fatal} 'semaphore: .*overflows' %t overflowing-release
// RUN: %{fatal} 'set_limit: .* at least 1' %t zero-limit
// RUN: %{fatal} 'chan that has been moved from' %t moved-channel
// RUN: %{fatal} exception --stderr 'night porter' %t named-goroutine

#include "harness.hpp"

namespace {

void unlock_twice() {
  weft::mutex lock;
  lock.lock();
  lock.unlock();
  lock.unlock();
}

void unlock_reader_as_writer() {
  weft::shared_mutex lock;
  lock.lock_shared();
  lock.unlock();
}

void unlock_writer_as_reader() {
  weft::shared_mutex lock;
  lock.lock();
  lock.unlock_shared();
}

void select_on_moved_channel() {
  weft::chan<int> source;
  const weft::chan<int> taken = std::move(source);
  weft::select(weft::on_recv(source));  // NOLINT(bugprone-use-after-move)
}

void throw_from_named_goroutine() {
  weft::set_name("main thread");
  weft::wait_group group;
  group.go([] {
    weft::set_name("day porter");
    weft::set_name(std::string("night porter"));
    weft::yield();
    throw 1;
  });
  group.wait();
}

}  // namespace

int main(int, char** arguments) {
  return run_scenario(arguments, {{"unlock", in_goroutine<unlock_twice>},
                                  {"unlock-reader", unlock_reader_as_writer},
                                  {"unlock-writer", in_goroutine<unlock_writer_as_reader>},
                                  {"negative-semaphore", [] { const weft::semaphore permits(-1); }},
                                  {"negative-release", [] { weft::semaphore(1).release(-1); }},
                                  {"overflowing-release",
                                   [] { weft::semaphore(weft::semaphore::max()).release(); }},
                                  {"zero-limit", [] { weft::task_group().set_limit(0); }},
                                  {"moved-channel", select_on_moved_channel},
                                  {"named-goroutine", throw_from_named_goroutine}});
}
