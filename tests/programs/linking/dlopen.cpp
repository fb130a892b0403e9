// Maps come and go with dlopen and dlclose, even as other code takes a library's address.
//
// RUN: rm -rf %t.dir && mkdir -p %t.dir/private
// DEFINE: %{library} = -shared -fPIC %S/Inputs/library.cpp
// RUN: %managed %{library} '-Wl,-rpath,$ORIGIN/private' -o %t.dir/managed.so
// RUN: %managed %{library} -Os -fstack-protector-all -o %t.dir/other.so
// RUN: %foreign %{library} -o %t.dir/foreign.so
// RUN: cp %t.dir/foreign.so %t.dir/private/hidden.so
// RUN: %managed %s '-Wl,-rpath,$ORIGIN' -o %t.dir/program
// RUN: %run %t.dir/program reload
// RUN: %run %t.dir/program concurrently
// RUN: %run %t.dir/program search-path

#include "Inputs/library.hpp"
#include "harness.hpp"
#include "loaded_library.hpp"

namespace {

void use(const loaded_library& library) {
  REQUIRE(library.find<int(int)>("library_huge_frame")(4) == 4);
  REQUIRE(library.find<int()>("library_read_variable")() == 11);
  int caught = 0;
  try {
    library.find<void(int)>("library_throw")(9);
  } catch (int thrown) {
    caught = thrown;
  }
  REQUIRE(caught == 9);
}

// A managed hog is stopped by the signal, and a foreign one loses its P instead.
void load_and_preempt(const char* name, bool managed) {
  {
    const loaded_library library(name);
    use(library);
    const auto before = weft::stats();
    require_preemption(library.find<void(hog_control*)>("library_spin"));
    const auto after = weft::stats();
    REQUIRE(managed ? after.async_preemptions > before.async_preemptions
                    : after.handoffs > before.handoffs);
  }
  REQUIRE(dlopen(name, RTLD_LAZY | RTLD_NOLOAD) == nullptr);
}

void reload() {
  weft::set_time_slice(200us);
  for (int round = 0; round < 5; ++round) {
    load_and_preempt("managed.so", true);
    load_and_preempt("foreign.so", false);
    load_and_preempt("other.so", true);
  }
}

// The preemption handler looks up addresses while the set of modules changes.
void concurrently() {
  weft::set_time_slice(100us);
  const loaded_library resident("managed.so");
  hog_control control{};
  weft::wait_group hogs;
  hogs.go([&] { resident.find<void(hog_control*)>("library_spin")(&control); });
  in_parallel(4, [](int index) {
    for (int round = 0; round < 20; ++round) {
      use(loaded_library(index % 2 == 0 ? "other.so" : "foreign.so"));
    }
  });
  increment(&control.released);
  hogs.wait();
}

// dlopen searches the run path of the module that calls it.
void search_path() {
  const loaded_library library("managed.so");
  REQUIRE(dlopen("hidden.so", RTLD_LAZY) == nullptr);
  REQUIRE(library.find<bool(const char*)>("can_open")("hidden.so"));
}

}  // namespace

int main(int, char** arguments) {
  return run_scenario(arguments, {{"reload", in_goroutine<reload>},
                                  {"concurrently", in_goroutine<concurrently>},
                                  {"search-path", in_goroutine<search_path>}});
}
