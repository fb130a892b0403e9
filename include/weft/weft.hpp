// Weft: preemptive goroutines for C++.
#pragma once

#include "weft/attributes.hpp"
#include "weft/chan.hpp"
#include "weft/goroutine.hpp"
#include "weft/preemption.hpp"
#include "weft/scheduler.hpp"
#include "weft/time.hpp"
#include "weft/wait_group.hpp"
#include "weft/world.hpp"
