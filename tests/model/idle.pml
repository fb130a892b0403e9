// The spinning protocol of sched/idle.cpp, under the loop of run_scheduler and find_work. Once
// nothing can move, no P may be idle while a goroutine is queued.
//
// Queues are counts, since run_queue.pml covers the ring. A goroutine may start another, and then
// ends, keeps its P for ever, or blocks in a system call and has its P handed on. The monitor's own
// look at the queues is left out: it would hide a lost wake-up as a millisecond's delay. So are
// timers, retirement and the thread limit; there are always enough threads.
//
// RUN: %holds
// RUN: %fails 'idle_processors' -DNO_LAST_LOOK
// RUN: %fails 'idle_processors' -DNO_SUCCESSOR
// RUN: %fails 'idle_processors' -DHAND_ON_WITHOUT_LOOK

#define PROCESSORS 2
#define THREADS 3
#define GOROUTINES 3
#define NONE 255

byte unstarted = GOROUTINES;
byte system_calls = THREADS - PROCESSORS;
byte global_queue, local_queue[PROCESSORS];

byte spinning;
bool locked;
// Two stacks, guarded by the lock. `idle_processors` is also read without it.
byte idle_processors = PROCESSORS, processor_stack[PROCESSORS];
byte idle_threads = THREADS, thread_stack[THREADS];

byte offered[THREADS] = NONE;
bool is_spinning[THREADS];

inline lock() { atomic { !locked -> locked = true } }

inline take_idle(into) {
  d_step {
    if
    :: idle_processors == 0 -> into = NONE
    :: else ->
       idle_processors--;
       into = processor_stack[idle_processors];
       processor_stack[idle_processors] = 0
    fi
  }
}

// Only the owner adds to a queue, and both callers have found this one empty.
inline make_own_idle() {
  d_step {
    assert(local_queue[own] == 0);
    processor_stack[idle_processors] = own;
    idle_processors++;
    own = NONE
  }
}

// One read for each queue, as in the real one.
inline any_runnable() {
  found = global_queue != 0;
  found = found || local_queue[0] != 0;
  found = found || local_queue[1] != 0
}

inline find_thread_for(given, spins) {
  atomic {
    !locked;
    idle_threads--;
    woken = thread_stack[idle_threads];
    thread_stack[idle_threads] = 0
  };
  d_step { is_spinning[woken] = spins; offered[woken] = given; woken = 0; given = NONE }
}

inline wake_processor() {
  if
  :: idle_processors != 0 ->
     if
     :: atomic { spinning == 0 -> spinning = 1 };
        lock();
        take_idle(taken);
        if
        :: taken == NONE -> spinning--; locked = false
        :: else -> locked = false; find_thread_for(taken, true)
        fi
     :: spinning != 0
     fi
  :: else
  fi
}

inline wake_if_any_runnable() {
  any_runnable();
  if
  :: found -> found = false; wake_processor()
  :: else
  fi
}

inline take_from(queue, amount) {
  atomic { count = (queue == 0 -> 0 : amount); queue = queue - count }
}

// The first of a batch runs, and the rest are queued.
inline keep_batch() { d_step { local_queue[own] = local_queue[own] + count - 1; count = 1 } }

inline next_goroutine() {
  take_from(local_queue[own], 1);
  if
  :: count == 0 ->
     take_from(global_queue, global_queue / PROCESSORS + 1);
     if
     :: count > 1 -> keep_batch(); wake_processor()
     :: else
     fi
  :: else
  fi
}

// Time may run out before any look.
inline steal() {
  if
  :: take_from(local_queue[1 - own], (local_queue[1 - own] + 1) / 2);
     if
     :: count > 1 -> keep_batch()
     :: else
     fi
  :: next_goroutine()
  :: skip
  fi
}

inline begin_spinning() {
  if
  :: !is_spinning[self] ->
     count = spinning;
     if
     :: 2 * count < PROCESSORS - idle_processors -> d_step { is_spinning[self] = true; spinning++ }
     :: else
     fi;
     count = 0
  :: else
  fi
}

inline stop_spinning() {
  if
  :: is_spinning[self] ->
     d_step { is_spinning[self] = false; spinning-- };
#ifndef NO_SUCCESSOR
     wake_if_any_runnable()
#endif
  :: else
  fi
}

inline hand_on() {
  if
  :: local_queue[own] != 0 -> find_thread_for(own, false)
  :: else ->
     if
     :: global_queue != 0 -> find_thread_for(own, false)
     :: else ->
        lock(); make_own_idle(); locked = false;
#ifndef HAND_ON_WITHOUT_LOOK
        wake_if_any_runnable()
#endif
     fi
  fi
}

proctype thread(byte self) {
  byte own = NONE, taken = NONE, woken, count;
  bool found;

end_asleep:
  atomic { offered[self] != NONE -> own = offered[self]; offered[self] = NONE };

find_work:
  next_goroutine();
  if
  :: count == 0 ->
     begin_spinning();
     if
     :: is_spinning[self] -> steal()
     :: else
     fi
  :: else
  fi;
  if
  :: count == 0 -> goto sleep_until_needed
  :: else -> count = 0
  fi;
  stop_spinning();

  // The goroutine runs.
  do
  :: d_step { unstarted != 0 -> unstarted--; local_queue[own]++ }; wake_processor()
  :: goto find_work
  :: goto end_busy
  :: d_step { system_calls != 0 -> system_calls-- }; hand_on(); goto end_busy
  od;

sleep_until_needed:
  lock();
  make_own_idle();
  d_step { spinning = spinning - is_spinning[self]; is_spinning[self] = false };
#ifndef NO_LAST_LOOK
  if
  :: spinning == 0 -> any_runnable()
  :: else
  fi;
#endif
  if
  :: found ->
     take_idle(own);
     d_step { found = false; is_spinning[self] = true; spinning++ };
     locked = false;
     goto find_work
  :: else ->
     d_step { thread_stack[idle_threads] = self; idle_threads++; locked = false };
     goto end_asleep
  fi;

end_busy:
  false
}

// A plain thread that starts goroutines.
init {
  byte taken = NONE, woken, index;
  atomic {
    for (index : 0 .. PROCESSORS - 1) { processor_stack[index] = index }
    for (index : 0 .. THREADS - 1) { thread_stack[index] = index; run thread(index) }
  };
  do
  :: d_step { unstarted != 0 -> unstarted--; global_queue++ }; wake_processor()
  :: break
  od;
  timeout;
  assert(idle_processors == 0 || global_queue + local_queue[0] + local_queue[1] == 0);
  assert(spinning == 0 && !locked)
}
