#include "os/settings.hpp"

#include <sys/auxv.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cstdlib>
#include <optional>
#include <string_view>

#include "os/cpu_count.hpp"
#include "os/hooks/fatal.hpp"
#include "os/lock.hpp"

namespace weft::detail {

constinit runtime_settings settings;

namespace {

constexpr nanoseconds stress_slice = 50 * microsecond;
constexpr int bad_setting_status = 2;

std::string_view trim(std::string_view text) {
  constexpr std::string_view space = " \t\r\n";
  text.remove_prefix(std::min(text.find_first_not_of(space), text.size()));
  text.remove_suffix(text.size() - (text.find_last_not_of(space) + 1));
  return text;
}

/// Takes the text up to the separator, trimmed, off the front.
std::string_view take_until(std::string_view& text, char separator) {
  const std::size_t length = std::min(text.find(separator), text.size());
  const std::string_view taken(text.begin(), text.begin() + length);
  text.remove_prefix(std::min(length + 1, text.size()));
  return trim(taken);
}

std::string_view variable(const char* name) {
  const char* value = std::getenv(name);
  return trim(value != nullptr ? value : "");
}

std::optional<long> number_between(std::string_view text, long least, long most) {
  if (text.starts_with('+')) text.remove_prefix(1);
  long value = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  if (error != std::errc{} || end != text.end() || value < least || value > most) return {};
  return value;
}

void read_processors() {
  const std::string_view text = variable("WEFT_MAXPROCS");
  const std::optional<long> count = text.empty() ? std::min(available_cpus(), most_processors)
                                                 : number_between(text, 1, most_processors);
  if (!count) reject_setting("WEFT_MAXPROCS", text, "a whole number from 1 to 1024");
  settings.processors = static_cast<int>(*count);
}

void read_debug_options() {
  struct option {
    std::string_view name;
    long least;
    long most;
    long value = 0;
  };
  constexpr long largest = 1'000'000'000;
  std::array options = {option{"asyncpreemptoff", 0, 1}, option{"stress", 0, 1},
                        option{"slice", 1, largest}, option{"schedtrace", 0, largest},
                        option{"deadlockoff", 0, 1}};

  for (std::string_view rest = variable("WEFT_DEBUG"); !rest.empty();) {
    const std::string_view item = take_until(rest, ',');
    if (item.empty()) continue;
    std::string_view text = item;
    auto* known = std::ranges::find(options, take_until(text, '='), &option::name);
    const auto value = known == options.end()
                           ? std::nullopt
                           : number_between(trim(text), known->least, known->most);
    if (!value) {
      reject_setting("WEFT_DEBUG", item,
                     "a comma-separated list of asyncpreemptoff=0|1, deadlockoff=0|1, stress=0|1, "
                     "slice=MICROSECONDS and "
                     "schedtrace=MILLISECONDS");
    }
    known->value = *value;
  }

  const auto& [asynchronous_off, stress, slice, trace, deadlock_off] = options;
  settings.asynchronous_preemption = asynchronous_off.value == 0;
  settings.detects_deadlock = deadlock_off.value == 0;
  settings.stress = stress.value != 0;
  settings.schedule_trace_period = trace.value * millisecond;
  if (settings.stress) settings.time_slice = stress_slice;
  if (slice.value != 0) settings.time_slice = slice.value * microsecond;
}

}  // namespace

void reject_setting(const char* name, std::string_view given, const char* accepted) {
  warn("%s: cannot use \"%.*s\"; it accepts %s", name,
       static_cast<int>(std::min<std::size_t>(given.size(), 100)), given.begin(), accepted);
  _exit(bad_setting_status);
}

void load_settings() {
  static constinit std::atomic<bool> loaded{false};
  static constinit thread_lock lock;
  if (loaded.load(std::memory_order_acquire)) return;
  const scoped_lock guard(lock);
  if (loaded.load(std::memory_order_relaxed)) return;
  const int error_number = errno;
  read_processors();
  read_debug_options();
  const char* trace = std::getenv("WEFT_TRACE");
  // A program with more rights than its user must not write where the user says.
  if (trace != nullptr && *trace != '\0' && getauxval(AT_SECURE) == 0) settings.trace_path = trace;
  errno = error_number;
  loaded.store(true, std::memory_order_release);
}

}  // namespace weft::detail
