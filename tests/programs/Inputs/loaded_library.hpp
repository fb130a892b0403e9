#pragma once

#include <dlfcn.h>

#include "basics.h"

// A shared library, open for as long as this object lives.
class loaded_library {
 public:
  explicit loaded_library(const char* name, int flags = RTLD_LAZY) : handle_(dlopen(name, flags)) {
    if (handle_ == nullptr) dprintf(STDERR_FILENO, "%s\n", dlerror());
    REQUIRE(handle_ != nullptr);
  }
  ~loaded_library() { REQUIRE(dlclose(handle_) == 0); }
  loaded_library(const loaded_library&) = delete;
  loaded_library& operator=(const loaded_library&) = delete;

  template <class signature>
  signature* find(const char* name) const {
    void* symbol = dlsym(handle_, name);
    REQUIRE(symbol != nullptr);
    return reinterpret_cast<signature*>(symbol);
  }

 private:
  void* handle_;
};
