// Each P writes events into a ring of its own, and threads without a P share one. A thread of the
// trace's turns them into JSON. The scheduler never waits for it: if a ring is full, events are
// lost, and the trace says where.
//
// Each batch ends with the file's closing brackets, which the next writes over. So the file is
// whole JSON however the process ends, unless that is in the middle of a write.

#include "sched/hooks/trace.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cinttypes>
#include <climits>
#include <cstdio>
#include <cstring>
#include <new>
#include <utility>

#include "diag/text.hpp"
#include "diag/trace_event.hpp"
#include "os/clock.hpp"
#include "os/service_thread.hpp"
#include "os/settings.hpp"
#include "sched/hooks/lifetime.hpp"
#include "sched/locals.hpp"
#include "sched/processor.hpp"
#include "stack/address_space.hpp"

namespace weft::detail::trace {
namespace {

struct track {
  std::array<event, 32768> ring;
  std::atomic<std::size_t> added;
  std::atomic<std::uint64_t> lost;
  /// The open slice, and its goroutine, if any.
  event slice;
  const goroutine* running;

  // The writer's.
  alignas(block_alignment) std::atomic<std::size_t> written;
  bool has_name;

  void add(const event& happened) {
    const std::size_t count = added.load(std::memory_order_relaxed);
    if (count - written.load(std::memory_order_acquire) == ring.size()) {
      ++lost;
      return;
    }
    ring[count % ring.size()] = happened;
    added.store(count + 1, std::memory_order_release);
  }
};

struct {
  int file = -1;
  nanoseconds origin = 0;
  /// Each is made by its first user.
  std::array<std::atomic<track*>, most_processors + 1> tracks{};
  /// For adding to the track of the threads that have no P.
  thread_lock other_threads;

  thread_event prompted;
  thread_lock writing;
  bool has_finished WEFT_GUARDED_BY(writing) = false;
  std::uint64_t lost WEFT_GUARDED_BY(writing) = 0;
} constinit state;

nanoseconds trace_time() { return steady_now() - state.origin; }

int number_of(const processor& asked) {
  return static_cast<int>(std::ranges::find(all_processors(), &asked) - all_processors().begin());
}

track& track_at(int number) {
  std::atomic<track*>& known = state.tracks[number];
  if (known == nullptr) {
    // Zeros are its initial state.
    known = static_cast<track*>(map_memory(sizeof(track)));
    if (known == nullptr) fatal("out of memory for WEFT_TRACE");
  }
  return *known;
}

track& track_of(const processor& owner) { return track_at(number_of(owner) + 1); }

void add_for_other_thread(const event& happened) {
  const scoped_lock guard(state.other_threads);
  track_at(track_of_other_threads).add(happened);
}

pause_reason reason_for_leaving(const goroutine& leaving) {
  if (leaving.state == goroutine_state::finished) return pause_reason::ended;
  return leaving.state == goroutine_state::running ? pause_reason::suspended : leaving.paused_for;
}

void write_track(text& output, int number, track& source) WEFT_REQUIRES(state.writing) {
  if (number != track_of_other_threads && !std::exchange(source.has_name, true)) {
    print_track_name(output, number);
  }
  const std::size_t added = source.added.load(std::memory_order_acquire);
  for (std::size_t next = source.written; next != added;) {
    print_event(output, number, source.ring[next % source.ring.size()]);
    source.written.store(++next, std::memory_order_release);
    if (next % 1024 == 0) output.flush();
  }
  if (const std::uint64_t lost = source.lost.exchange(0)) {
    state.lost += lost;
    print_event(output, number,
                {.what = event::kind::loss, .begin = trace_time(), .subject = lost});
  }
  output.flush();
}

void write_batch(bool is_last) {
  const scoped_lock guard(state.writing);
  if (std::exchange(state.has_finished, state.has_finished || is_last)) return;
  text output(state.file, text::writer::direct);
  for (int number = 0; number <= most_processors; ++number) {
    if (track* each = state.tracks[number]) write_track(output, number, *each);
  }
  // A pipe cannot be written over.
  const bool can_go_back = lseek(state.file, 0, SEEK_CUR) >= 0;
  if (can_go_back || is_last) output.append(closing);
  output.flush();
  lseek(state.file, -static_cast<off_t>(std::strlen(closing)), SEEK_CUR);

  if (output.error() != 0) {
    warn("WEFT_TRACE: cannot write the trace: %s", strerrordesc_np(output.error()));
    state.has_finished = true;
  } else if (is_last && state.lost != 0) {
    warn("WEFT_TRACE: %" PRIu64 " events came too fast to be written; the trace marks the gaps",
         state.lost);
  }
}

void run_writer() {
  for (;;) {
    state.prompted.wait();
    write_batch(false);
  }
}

/// Negative on failure. If another process, such as the parent, has the file, this one's goes
/// beside it.
int open_file(const char* path) {
  int file = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0666);
  if (file >= 0 && flock(file, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
    close(file);
    std::array<char, PATH_MAX> own{};
    std::snprintf(own.data(), own.size(), "%s.%d", path, getpid());
    file = open(own.data(), O_WRONLY | O_CREAT | O_CLOEXEC, 0666);
  }
  if (file >= 0) system_call(SYS_ftruncate, file, 0);
  return file;
}

}  // namespace

bool is_on() { return state.file >= 0 && !is_forked_child(); }

void start() {
  if (settings.trace_path == nullptr) return;
  state.file = open_file(settings.trace_path);
  if (state.file < 0) {
    std::array<char, 128> accepted{};
    std::snprintf(accepted.data(), accepted.size(), "a file that can be written (%s)",
                  strerrordesc_np(errno));
    reject_setting("WEFT_TRACE", settings.trace_path, accepted.data());
  }
  state.origin = steady_now();
  text output(state.file, text::writer::direct);
  print_opening(output);
  output.flush();
  write_batch(false);
  start_service_thread<run_writer>("weft-trace");
}

void begin_slice(const goroutine& running) {
  const processor* own = this_thread().own_processor;
  if (!is_on() || own == nullptr) return;
  track& home = track_of(*own);
  home.running = &running;
  home.slice = {.wake_stamp = (running.since & timed_bit) != 0 ? running.since : 0,
                .begin = trace_time(),
                .subject = running.id};
  rename_slice(running);
}

void rename_slice(const goroutine& running) {
  const processor* own = this_thread().own_processor;
  if (!is_on() || own == nullptr) return;
  auto& copy = track_of(*own).slice.name;
  const char* name = name_of(running);
  std::copy_n(name, *name != '\0' ? copy.size() - 1 : 1, copy.begin());
}

void end_slice(const processor* owner, pause_reason reason) {
  if (!is_on() || owner == nullptr) return;
  track& home = track_of(*owner);
  const goroutine* leaving = std::exchange(home.running, nullptr);
  if (leaving == nullptr) return;
  home.slice.ending = reason != pause_reason::none ? reason : reason_for_leaving(*leaving);
  home.slice.length = trace_time() - home.slice.begin;
  home.add(home.slice);
}

void steal(const processor& thief, const processor& victim) {
  if (!is_on()) return;
  track_of(thief).add({.what = event::kind::steal,
                       .begin = trace_time(),
                       .subject = static_cast<std::uint64_t>(number_of(victim))});
}

void wake(const goroutine& woken, waker cause, nanoseconds now) {
  if (!is_on()) return;
  const processor* own = this_thread().own_processor;
  const event happened{
      .what = event::kind::wake,
      .cause = cause,
      .needs_mark = cause != waker::program || own == nullptr || track_of(*own).running == nullptr,
      .wake_stamp = woken.since,
      .begin = now - state.origin,
      .subject = woken.id};
  if (own != nullptr) {
    track_of(*own).add(happened);
  } else {
    add_for_other_thread(happened);
  }
}

stop::stop() : begin_(is_on() ? trace_time() : 0) {}

void stop::note_stopped() {
  if (is_on()) stopped_ = trace_time();
}

stop::~stop() {
  if (!is_on()) return;
  add_for_other_thread({.what = event::kind::stop,
                        .begin = begin_,
                        .length = trace_time() - begin_,
                        .subject = static_cast<std::uint64_t>(stopped_ - begin_)});
}

void prompt_writer() {
  if (is_on()) state.prompted.set();
}

void finish() {
  if (is_on()) write_batch(true);
}

}  // namespace weft::detail::trace
