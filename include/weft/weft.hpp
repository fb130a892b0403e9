// Weft: preemptive goroutines for C++.
#pragma once

#include "weft/attributes.hpp"
#include "weft/cancel_scope.hpp"
#include "weft/chan.hpp"
#include "weft/condition_variable.hpp"
#include "weft/goroutine.hpp"
#include "weft/mutex.hpp"
#include "weft/preemption.hpp"
#include "weft/scheduler.hpp"
#include "weft/select.hpp"
#include "weft/semaphore.hpp"
#include "weft/signals.hpp"
#include "weft/task.hpp"
#include "weft/task_group.hpp"
#include "weft/ticker.hpp"
#include "weft/time.hpp"
#include "weft/wait_group.hpp"
