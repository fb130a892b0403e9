// Chrome's trace event format, which Perfetto reads.

#include "diag/trace_event.hpp"

#include <unistd.h>

#include <algorithm>
#include <bit>
#include <cerrno>
#include <cinttypes>
#include <string_view>

#include "diag/text.hpp"
#include "os/settings.hpp"

namespace weft::detail::trace {
namespace {

constexpr int track_of_stops = most_processors + 1;

/// The size of the UTF-8 character at the front; zero if there is none.
std::size_t character_size(std::string_view bytes) {
  const auto byte = [&](std::size_t index) { return static_cast<unsigned char>(bytes[index]); };
  const auto size = static_cast<std::size_t>(std::countl_one(byte(0)));
  if (size == 0) return 1;
  if (size == 1 || size > std::min<std::size_t>(4, bytes.size())) return 0;
  char32_t code = byte(0) & (0x7fU >> size);
  for (std::size_t index = 1; index < size; ++index) {
    if (std::countl_one(byte(index)) != 1) return 0;
    code = code << 6U | (byte(index) & 0x3fU);
  }
  constexpr std::array<char32_t, 5> least{0, 0, 0x80, 0x800, 0x10000};
  const bool is_surrogate = code >= 0xd800 && code < 0xe000;
  return code >= least[size] && code <= 0x10ffff && !is_surrogate ? size : 0;
}

/// The runtime can use no JSON library, since each of them allocates.
void print_string(text& output, std::string_view rest) {
  output.append("\"");
  while (!rest.empty()) {
    const std::size_t size = character_size(rest);
    if (size == 0) {
      output.append("\\ufffd");
    } else if (size == 1 && (rest[0] < ' ' || rest[0] == '"' || rest[0] == '\\')) {
      output.print("\\u%04x", rest[0]);
    } else {
      output.append({rest.begin(), size});
    }
    rest.remove_prefix(std::max<std::size_t>(size, 1));
  }
  output.append("\"");
}

/// Perfetto takes thread 0 for the kernel's idle task.
int thread_of(int track) { return track == track_of_other_threads ? track_of_stops + 1 : track; }

void print_microseconds(text& output, const char* key, nanoseconds time) {
  output.print(R"("%s":%)" PRId64 ".%03" PRId64 ",", key, time / microsecond, time % microsecond);
}

/// Leaves the object open, after a comma.
void open_event(text& output, char phase, int track, nanoseconds time) {
  output.print(R"(,{"ph":"%c","pid":1,"tid":%d,)", phase, thread_of(track));
  print_microseconds(output, "ts", time);
}

void open_span(text& output, int track, nanoseconds begin, nanoseconds length) {
  open_event(output, 'X', track, begin);
  print_microseconds(output, "dur", length);
}

void print_instant(text& output, int track, nanoseconds time, const char* name, const char* key,
                   std::uint64_t value) {
  open_event(output, 'i', track, time);
  output.print(R"("name":"%s","s":"t","args":{"%s":%)" PRIu64 "}}\n", name, key, value);
}

void print_arrow(text& output, char end, int track, const event& linked) {
  open_event(output, end, track, linked.begin);
  output.print(R"("name":"wake","cat":"wake","bp":"e","id":"%)" PRIx64 "%08x\"}\n", linked.subject,
               linked.wake_stamp);
}

void print_slice(text& output, int track, const event& slice) {
  open_span(output, track, slice.begin, slice.length);
  output.append(R"("cat":"goroutine","name":)");
  if (slice.name[0] != '\0') {
    print_string(output, slice.name.data());
  } else {
    output.print(R"("goroutine %)" PRIu64 "\"", slice.subject);
  }
  output.print(R"(,"args":{"goroutine":%)" PRIu64 R"(,"end":"%s%s"}})"
               "\n",
               slice.subject, is_blocking(slice.ending) ? "blocked: " : "", name_of(slice.ending));
  if (slice.wake_stamp != 0) print_arrow(output, 'f', track, slice);
  if (slice.ending == pause_reason::handed_off) {
    print_instant(output, track, slice.begin + slice.length, "hand-off", "goroutine",
                  slice.subject);
  }
}

void print_wake(text& output, int track, const event& wake) {
  if (wake.needs_mark) {
    constexpr std::array causes{"wake", "timer", "network"};
    open_span(output, track, wake.begin, 1);
    output.print(R"("name":"%s","args":{"wakes":%)" PRIu64 "}}\n",
                 causes[static_cast<std::size_t>(wake.cause)], wake.subject);
  }
  print_arrow(output, 's', track, wake);
}

void print_name(text& output, int track, const char* name) {
  output.print(R"(,{"ph":"M","pid":1,"tid":%d,"name":"thread_name","args":{"name":"%s"}})"
               "\n",
               thread_of(track), name);
}

}  // namespace

void print_opening(text& output) {
  output.append(R"({"displayTimeUnit":"ns","traceEvents":[)"
                "\n");
  output.append(R"({"ph":"M","pid":1,"name":"process_name","args":{"name":)");
  print_string(output, program_invocation_short_name);
  output.append("}}\n");
  print_name(output, track_of_stops, "stops of the world");
  print_name(output, track_of_other_threads, "other threads");
}

void print_track_name(text& output, int track) {
  std::array<char, 16> name{};
  std::snprintf(name.data(), name.size(), "P%d", track - 1);
  print_name(output, track, name.data());
}

void print_event(text& output, int track, const event& printed) {
  switch (printed.what) {
    case event::kind::slice:
      print_slice(output, track, printed);
      break;
    case event::kind::wake:
      print_wake(output, track, printed);
      break;
    case event::kind::steal:
      print_instant(output, track, printed.begin, "steal", "from", printed.subject);
      break;
    case event::kind::loss:
      print_instant(output, track, printed.begin, "events lost", "count", printed.subject);
      break;
    case event::kind::stop:
      open_span(output, track_of_stops, printed.begin, printed.length);
      output.print(R"("name":"stop the world","args":{"nanoseconds to stop":%)" PRIu64 "}}\n",
                   printed.subject);
      break;
  }
}

}  // namespace weft::detail::trace
