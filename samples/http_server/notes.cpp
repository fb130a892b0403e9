#include "notes.hpp"

#include <sqlite3.h>

#include <mutex>
#include <stdexcept>

namespace server {

notes::notes(const std::string& path) {
  sqlite3* opened = nullptr;
  const int code = sqlite3_open(path.c_str(), &opened);
  database_.reset(opened);
  checked(code);
  sqlite3_busy_timeout(opened, 5000);
  checked(sqlite3_step(prepare("CREATE TABLE IF NOT EXISTS notes (text TEXT NOT NULL)").get()));
}

std::int64_t notes::add(std::string_view text) {
  const std::scoped_lock guard(lock_);
  const auto insert = prepare("INSERT INTO notes VALUES (?)");
  checked(sqlite3_bind_text64(insert.get(), 1, text.data(), text.size(), nullptr, SQLITE_UTF8));
  checked(sqlite3_step(insert.get()));
  return sqlite3_last_insert_rowid(database_.get());
}

std::optional<std::string> notes::find(std::int64_t id) {
  const std::scoped_lock guard(lock_);
  const auto select = prepare("SELECT text FROM notes WHERE rowid = ?");
  checked(sqlite3_bind_int64(select.get(), 1, id));
  if (checked(sqlite3_step(select.get())) != SQLITE_ROW) return std::nullopt;
  const unsigned char* text = sqlite3_column_text(select.get(), 0);
  return std::string(text, text + sqlite3_column_bytes(select.get(), 0));
}

void notes::closer::operator()(sqlite3* database) const { sqlite3_close(database); }
void notes::closer::operator()(sqlite3_stmt* statement) const { sqlite3_finalize(statement); }

std::unique_ptr<sqlite3_stmt, notes::closer> notes::prepare(const char* query) {
  sqlite3_stmt* statement = nullptr;
  checked(sqlite3_prepare_v2(database_.get(), query, -1, &statement, nullptr));
  return std::unique_ptr<sqlite3_stmt, closer>(statement);
}

int notes::checked(int code) {
  if (code == SQLITE_OK || code == SQLITE_ROW || code == SQLITE_DONE) return code;
  throw std::runtime_error(std::string("SQLite: ") + sqlite3_errmsg(database_.get()));
}

}  // namespace server
