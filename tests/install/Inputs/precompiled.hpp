// What the plugin has to know about declarations must survive in a precompiled header.
#pragma once

#include <mutex>
#include <weft/weft.hpp>

inline thread_local int own = 0;
WEFT_PER_THREAD inline thread_local int threads = 0;

WEFT_NOSPLIT inline void publish() { ++own; }
