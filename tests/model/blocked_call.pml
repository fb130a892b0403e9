// Parking and waking: a select on two channels with a deadline, against a sender on each and the
// timer. It follows sync/select.cpp, sched/blocked_call.cpp, sched/timers.cpp and the switch in
// sched/scheduler.cpp. With -DON_THREAD the caller is a plain thread.
//
// The call must end once, for one cause. Nobody may touch it afterwards, and its goroutine must
// never be on two threads.
//
// RUN: %holds
// RUN: %holds -DON_THREAD
// RUN: %fails 'violated .state==' -DSUSPEND_BEFORE_WAITING
// RUN: %fails 'invalid end state' -DIGNORE_EARLY_WAKE
// RUN: %fails 'on_a_thread' -DRESUME_WITHOUT_CONTEXT
// RUN: %fails 'alive' -DKEEP_TIMER
// RUN: %fails 'delivered|alive' -DON_THREAD -DGIVE_UP_WITHOUT_CLAIM

#define CHANNELS 2
// The causes besides a channel's number.
#define NOBODY 255
#define DEADLINE 254
#define STARTS_AGAIN 253

mtype = { running, waiting, runnable, preparing, suspended, woken };

// The goroutine.
mtype state = running;
bool queued, has_context;
bool on_a_thread = true;

// Its blocked_call.
bool alive = true;
byte winner = NOBODY;
mtype progress = preparing;
bool event;
byte delivered = NOBODY;

bool locked[CHANNELS], listed[CHANNELS], buffered[CHANNELS];
bool has_deadline, timers_locked, timer_set;

inline acquire(lock) { atomic { !lock -> lock = true } }

inline change_state(from, to) { atomic { assert(state == from); state = to } }

inline claim(cause) {
  atomic {
    assert(alive);
    won = winner == NOBODY;
    winner = (won -> cause : winner)
  }
}

inline wake() {
#ifdef ON_THREAD
  atomic { assert(alive); event = true }
#else
  atomic { assert(alive); before = progress; progress = woken };
  if
  :: before == suspended -> change_state(waiting, runnable); queued = true
  :: else
  fi
#endif
}

// From the return of `suspend` to that of `wait_for_any`.
inline finish() {
#if !defined(ON_THREAD) && !defined(KEEP_TIMER)
  if
  :: has_deadline && winner != DEADLINE && winner != STARTS_AGAIN ->
     acquire(timers_locked); timer_set = false; timers_locked = false
  :: else
  fi;
#endif
  for (channel : 0 .. CHANNELS - 1) {
    if
    :: winner != channel -> acquire(locked[channel]); listed[channel] = false; locked[channel] = false
    :: else
    fi
  }
  atomic {
    assert(winner != NOBODY && delivered == (winner < CHANNELS -> winner : NOBODY));
    assert(alive);
    alive = false
  }
}

inline block_thread() {
  if
  :: event
  :: has_deadline ->
     claim(DEADLINE);
#ifndef GIVE_UP_WITHOUT_CLAIM
     won || event
#endif
  fi;
  finish()
}

inline block_goroutine() {
  if
  :: has_deadline -> acquire(timers_locked); timer_set = true; timers_locked = false
  :: else
  fi;
#ifndef SUSPEND_BEFORE_WAITING
  change_state(running, waiting);
#endif
  atomic {
#ifdef IGNORE_EARLY_WAKE
    progress = preparing;
#endif
    won = progress == preparing;
    progress = (won -> suspended : progress)
  };
#ifdef SUSPEND_BEFORE_WAITING
  change_state(running, waiting);
#endif
  if
  :: won ->
     if
     :: // Looking for a successor, the goroutine may find itself.
        atomic { queued -> queued = false };
        change_state(runnable, running);
        finish()
     :: on_a_thread = false;
        has_context = true
     fi
  :: else -> change_state(waiting, running); finish()
  fi
}

active proctype caller() {
  byte channel;
  bool won, ready;
  if
  :: has_deadline = true
  :: skip
  fi;
  do
  :: channel < CHANNELS && !ready ->
     acquire(locked[channel]);
     ready = buffered[channel];
     listed[channel] = !ready;
     locked[channel] = false;
     channel++
  :: else -> break
  od;
  if
  :: ready -> claim(STARTS_AGAIN)
  :: else
  fi;
  if
  :: won -> finish()
#ifdef ON_THREAD
  :: else -> block_thread()
#else
  :: else -> block_goroutine()
#endif
  fi
}

proctype sender(byte channel) {
  bool won;
  mtype before;
  acquire(locked[channel]);
  if
  :: listed[channel] -> listed[channel] = false; claim(channel)
  :: else
  fi;
  buffered[channel] = !won;
  locked[channel] = false;
  if
  :: won -> atomic { assert(alive); delivered = channel }; wake()
  :: else
  fi
}

// The real one queues the goroutine after it has unlocked, which only delays `other_thread`.
active proctype timer() {
  bool won;
  mtype before;
end:
  atomic { timer_set && !timers_locked -> timers_locked = true };
  timer_set = false;
  claim(DEADLINE);
  if
  :: won -> wake()
  :: else
  fi;
  timers_locked = false
}

active proctype other_thread() {
  byte channel;
end:
  atomic { queued -> queued = false };
#ifndef RESUME_WITHOUT_CONTEXT
  has_context;
#endif
  has_context = false;
  change_state(runnable, running);
  atomic { assert(!on_a_thread); on_a_thread = true };
  finish()
}

// A lost wake-up leaves this waiting, which is an invalid end state.
init {
  atomic { run sender(0); run sender(1) };
  !alive
}
