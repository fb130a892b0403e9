#include "routes.hpp"

#include <charconv>
#include <cstdint>
#include <exception>
#include <nlohmann/json.hpp>
#include <optional>

namespace server {
namespace {

using nlohmann::json;

reply with_field(unsigned status, const char* name, json value) {
  json object;
  object[name] = std::move(value);
  return {status, object.dump()};
}

std::optional<std::uint32_t> number_after(std::string_view prefix, std::string_view target) {
  if (!target.starts_with(prefix)) return std::nullopt;
  std::uint32_t number = 0;
  const auto [end, error] = std::from_chars(target.begin() + prefix.size(), target.end(), number);
  return error == std::errc() && end == target.end() ? std::optional(number) : std::nullopt;
}

bool is_prime(std::uint32_t number) {
  for (std::uint32_t divisor = 2; std::uint64_t{divisor} * divisor <= number; ++divisor) {
    if (number % divisor == 0) return false;
  }
  return true;
}

/// It never yields. Preemption is what keeps the other requests prompt.
reply count_primes(std::uint32_t limit, std::chrono::steady_clock::time_point deadline) {
  std::uint32_t count = 0;
  for (std::uint32_t number = 2; number < limit; ++number) {
    if (is_prime(number)) ++count;
    if (number % 4096 == 0 && std::chrono::steady_clock::now() > deadline) {
      return failure(503, "the request ran out of time");
    }
  }
  return with_field(200, "primes", count);
}

reply add_note(std::string_view body, notes& store) {
  const json note = json::parse(body, nullptr, false);
  const auto text = note.find("text");
  if (text == note.end() || !text->is_string()) {
    return failure(400, "the body must be a JSON object with a string called text");
  }
  return with_field(201, "id", store.add(text->get_ref<const std::string&>()));
}

reply find_note(std::uint32_t id, notes& store) {
  const std::optional<std::string> text = store.find(id);
  return text ? with_field(200, "text", *text) : failure(404, "there is no such note");
}

}  // namespace

reply route(const request& asked, notes& store) try {
  if (asked.method == "GET") {
    if (asked.target == "/hello") return with_field(200, "message", "Hello, world");
    if (const auto limit = number_after("/primes/", asked.target)) {
      return count_primes(*limit, asked.deadline);
    }
    if (const auto id = number_after("/notes/", asked.target)) return find_note(*id, store);
  }
  if (asked.method == "POST" && asked.target == "/notes") return add_note(asked.body, store);
  return failure(404, "there is no such route");
} catch (const std::exception& error) {
  return failure(500, error.what());
}

reply failure(unsigned status, std::string_view reason) {
  return with_field(status, "error", reason);
}

}  // namespace server
