#pragma once

#include <pthread.h>

#include <atomic>
#include <csignal>

#include "os/hooks/fatal.hpp"
#include "os/hooks/sanitizers.hpp"

namespace weft::detail {

/// How many threads the runtime has that run none of the program's code.
inline constinit std::atomic<int> service_threads{0};

/// Starts one, for good. It takes no signals.
template <void (*Run)()>
void start_service_thread(const char* name) {
  const auto run = [](void* own_name) -> void* {
    pthread_setname_np(pthread_self(), static_cast<const char*>(own_name));
    sanitizers::ignore_accesses(true);
    Run();
    return nullptr;
  };
  pthread_attr_t attributes;
  sigset_t all;
  sigfillset(&all);
  pthread_attr_init(&attributes);
  pthread_attr_setsigmask_np(&attributes, &all);
  pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
  pthread_t handle{};
  if (pthread_create(&handle, &attributes, run, const_cast<char*>(name)) != 0) {
    fatal("the system refuses to start the thread %s", name);
  }
  pthread_attr_destroy(&attributes);
  ++service_threads;
}

}  // namespace weft::detail
