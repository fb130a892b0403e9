// runtime/sched/solo.hpp under sync/short_lock.hpp: an owner that may take a lock with plain
// stores, two threads that want it too, and the monitor. At most one may hold the lock.
//
// The owner's stores wait in a buffer, as on the hardware, until the CPU or a barrier drains it.
//
// RUN: %holds
// RUN: %fails 'holders' -DNO_BARRIER
// RUN: %fails 'holders' -DIGNORE_BUSY
// RUN: %fails 'holders' -DFORGET_TOKEN_FIRST

#define NONE 0
#define TAKEN 1

// In memory.
byte word, own_token, granted_token;
bool busy, solo_locked;
byte holders;

mtype = { to_word, to_busy };
chan buffer = [4] of { mtype, byte };
// The owner reads its own latest store to the word, for as long as that is in the buffer.
byte buffered_word, words_in_buffer;

inline store_word(value) {
  atomic { buffer ! to_word, value; buffered_word = value; words_in_buffer++ }
}

active proctype cpu() {
  byte value;
end:
  do
  :: atomic { buffer ? to_word, value -> word = value; words_in_buffer--; value = 0 }
  :: atomic { buffer ? to_busy, value -> busy = value; value = 0 }
  od
}

inline hold() {
  atomic { holders++; assert(holders == 1) };
  holders--
}

inline exchange(expected) {
  atomic { won = word == expected; word = (won -> TAKEN : word) }
}

active proctype owner() {
  byte round, token, seen;
  bool won;
  for (round : 1 .. 3) {
    buffer ! to_busy, true;
    token = own_token;
    won = token != NONE && (words_in_buffer != 0 -> buffered_word : word) == token;
    if
    :: won -> store_word(TAKEN)
    :: else
    fi;
    buffer ! to_busy, false;
    if
    :: !won ->
       // An atomic instruction drains the buffer.
       empty(buffer);
       seen = word;
       if
       :: seen != TAKEN -> exchange(seen)
       :: else
       fi
    :: else
    fi;
    if
    :: won -> hold(); token = own_token; store_word(token)
    :: else
    fi
  }
}

inline visit() {
  atomic { !solo_locked -> solo_locked = true };
  if
  :: granted_token != NONE ->
#ifdef FORGET_TOKEN_FIRST
     granted_token = NONE;
#endif
     own_token = NONE;
#ifndef NO_BARRIER
     empty(buffer);
#endif
#ifndef IGNORE_BUSY
     !busy;
#endif
     granted_token = NONE
  :: else
  fi;
  solo_locked = false
}

active [2] proctype other() {
  byte seen;
  bool won;
  seen = word;
  if
  :: seen != TAKEN ->
     if
     :: seen != NONE && granted_token == seen -> visit()
     :: else
     fi;
     exchange(seen)
  :: else
  fi;
  if
  :: won -> hold(); word = NONE
  :: else
  fi
}

active proctype monitor() {
  byte token;
  for (token : 2 .. 3) {
end:
    atomic { granted_token == NONE && !solo_locked -> solo_locked = true };
    granted_token = token;
    own_token = token;
    solo_locked = false
  }
}
