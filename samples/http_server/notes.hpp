#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <weft/mutex.hpp>

struct sqlite3;
struct sqlite3_stmt;

namespace server {

/// Notes in the system's prebuilt SQLite. A commit blocks its OS thread until the disk has it, and
/// the scheduler meanwhile gives the P to another. Failures are std::runtime_error.
class notes {
 public:
  explicit notes(const std::string& path);

  std::int64_t add(std::string_view text);
  std::optional<std::string> find(std::int64_t id);

 private:
  struct closer {
    void operator()(sqlite3* database) const;
    void operator()(sqlite3_stmt* statement) const;
  };

  std::unique_ptr<sqlite3_stmt, closer> prepare(const char* query);
  /// Gives the code unless it is an error.
  int checked(int code);

  /// Waiters park here, where SQLite's own lock would cost each of them a thread.
  weft::mutex lock_;
  std::unique_ptr<sqlite3, closer> database_;
};

}  // namespace server
