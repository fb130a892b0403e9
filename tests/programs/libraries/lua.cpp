// Lua raises errors and yields with a fortified longjmp, here out of managed callbacks.
//
// RUN: %compare(16, -llua5.4)

#include <lua5.4/lua.hpp>

#include "frames.hpp"
#include "workload.h"

namespace {

// Without destructors, so that a jump may skip it.
[[gnu::noinline]] int fail_below(lua_State* lua, lua_Integer depth) {
  int result = depth == 0 ? luaL_error(lua, "failed at %f", 1.5) : fail_below(lua, depth - 1);
  escape(&result);
  return result;
}

int fail(lua_State* lua) { return fail_below(lua, luaL_checkinteger(lua, 1)); }

int pause_coroutine(lua_State* lua) {
  block();
  return lua_yield(lua, 1);
}

// An error in the function that it calls jumps over this frame.
int call_through(lua_State* lua) {
  lua_call(lua, lua_gettop(lua) - 1, 1);
  return 1;
}

int dawdle(lua_State*) {
  at_depth(200, spin_until_tick);
  return 0;
}

constexpr const char* script = R"(
  local lines = {}
  for depth = 0, 400, 10 do
    lines[#lines + 1] = select(2, pcall(fail, depth + seed))
  end
  dawdle()
  local function nest(levels)
    if levels == 0 then return fail(seed) end
    return call_through(nest, levels - 1)
  end
  lines[#lines + 1] = select(2, pcall(nest, 40))
  lines[#lines + 1] = select(2, pcall(fail, "not a number"))
  local squares = coroutine.create(function()
    for n = 1, 10 do pause_coroutine(n * n + seed) end
    fail(100)
  end)
  repeat
    local alive, value = coroutine.resume(squares)
    lines[#lines + 1] = value
  until not alive
  dawdle()
  return table.concat(lines, ";")
)";

}  // namespace

void workload(int seed, FILE* report) {
  lua_State* lua = luaL_newstate();
  luaL_openlibs(lua);
  lua_register(lua, "fail", fail);
  lua_register(lua, "pause_coroutine", pause_coroutine);
  lua_register(lua, "call_through", call_through);
  lua_register(lua, "dawdle", dawdle);
  lua_pushinteger(lua, seed);
  lua_setglobal(lua, "seed");
  REQUIRE(luaL_dostring(lua, script) == LUA_OK);
  fprintf(report, "%s\n", lua_tostring(lua, -1));
  lua_close(lua);
  // The jumps left this goroutine's stack and its right to block as they were.
  at_depth(1000, block);
}
