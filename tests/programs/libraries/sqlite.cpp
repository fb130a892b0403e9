// SQLite calls managed functions that spin, block, fail and run queries of their own.
//
// RUN: %compare(16, -lsqlite3)

#include <sqlite3.h>

#include "workload.h"

namespace {

int print_row(void* report, int columns, char** values, char**) {
  for (int index = 0; index < columns; ++index) {
    fprintf(static_cast<FILE*>(report), "%s%c", values[index], index + 1 < columns ? '|' : '\n');
  }
  block();
  return 0;
}

void slow_square(sqlite3_context* context, int, sqlite3_value** arguments) {
  const auto value = sqlite3_value_int64(arguments[0]);
  if (value % 100 == 0) spin_until_tick();
  if (value % 30 == 0) block();
  if (value < 0) {
    sqlite3_result_error(context, "a negative value", -1);
  } else {
    sqlite3_result_int64(context, value * value);
  }
}

// Managed and foreign frames alternate, once for each factor.
void factorial(sqlite3_context* context, int, sqlite3_value** arguments) {
  sqlite3_stmt* query = nullptr;
  REQUIRE(sqlite3_prepare_v2(sqlite3_context_db_handle(context),
                             "select iif(?1 = 0, 1, ?1 * factorial(?1 - 1))", -1, &query,
                             nullptr) == SQLITE_OK);
  sqlite3_bind_value(query, 1, arguments[0]);
  block();
  REQUIRE(sqlite3_step(query) == SQLITE_ROW);
  sqlite3_result_value(context, sqlite3_column_value(query, 0));
  sqlite3_finalize(query);
}

}  // namespace

void workload(int seed, FILE* report) {
  sqlite3* database = nullptr;
  REQUIRE(sqlite3_open(":memory:", &database) == SQLITE_OK);
  const auto define = [database](const char* name, auto* function) {
    REQUIRE(sqlite3_create_function(database, name, 1, SQLITE_UTF8, nullptr, function, nullptr,
                                    nullptr) == SQLITE_OK);
  };
  define("slow_square", slow_square);
  define("factorial", factorial);
  char* script = sqlite3_mprintf(
      "create table numbers as"
      "  with recursive up(n) as (select %d union all select n + 1 from up limit 300)"
      "  select n, slow_square(n) as square from up;"
      "select n %% 5, sum(square), avg(square) from numbers group by 1 order by 2;"
      "select factorial(%d);"
      "select slow_square(-1);",
      seed * 7, seed % 20);
  REQUIRE(sqlite3_exec(database, script, print_row, report, nullptr) == SQLITE_ERROR);
  fprintf(report, "%s\n", sqlite3_errmsg(database));
  sqlite3_free(script);
  REQUIRE(sqlite3_close(database) == SQLITE_OK);
}
