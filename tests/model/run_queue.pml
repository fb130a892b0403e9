// runtime/sched/run_queue.hpp with four slots, and processor::push over it. Each statement is at
// most one access to shared memory. Every goroutine that is pushed must be taken exactly once.
//
// RUN: %holds
// RUN: %holds -DTHIEVES=2
// RUN: %fails 'taken' -DTAIL_BEFORE_SLOT
// RUN: %fails 'taken' -DCLAIM_BEFORE_COPY
// RUN: %fails 'invalid array index' -DTRUST_SIZE

#define CAPACITY 4
// One thief outlasts a lap of the ring; two contend with each other.
#ifndef THIEVES
#define THIEVES 1
#endif
#define GOROUTINES (THIEVES == 1 -> 7 : 3)

// Bytes wrap as the real positions do, and these start just short of that.
byte head = 253;
byte tail = 253;
byte slots[CAPACITY];
// Goroutines are numbered from 1. A slot that has never been written holds 0.
bit taken[8];

#define slot(position) slots[(position) % CAPACITY]

inline take(goroutine) {
  assert(goroutine != 0 && !taken[goroutine]);
  taken[goroutine] = 1
}

// A failure leaves the value that it found in `seen_head`.
inline advance_head(amount) {
  atomic {
    advanced = head == seen_head;
    if
    :: advanced -> head = (head + amount) & 255
    :: else -> seen_head = head
    fi
  }
}

inline copy_batch(from) {
  do
  :: atomic { index < count -> batch[index] = slot(from + index); index++ }
  :: atomic { index == count -> index = 0 }; break
  od
}

inline take_half() {
  do
  :: atomic { seen_head = head; count = 0; batch[0] = 0; batch[1] = 0 };
     count = (tail - seen_head) & 255;
     if
     :: count == 0 -> break
#ifndef TRUST_SIZE
     :: count > CAPACITY
#endif
     :: else ->
        count = count - count / 2;
#ifndef CLAIM_BEFORE_COPY
        copy_batch(seen_head);
#endif
        advance_head(count);
        if
        :: advanced ->
#ifdef CLAIM_BEFORE_COPY
           copy_batch(seen_head);
#endif
           break
        :: else
        fi
     fi
  od;
  atomic {
    for (index : 0 .. count - 1) { take(batch[index]) }
    // Forgetting what is dead keeps the state space small.
    batch[0] = 0; batch[1] = 0; seen_head = 0; count = 0; index = 0; advanced = false
  }
}

inline push(goroutine) {
  if
  :: ((tail - head) & 255) == CAPACITY ->
     // Half of the queue, and the newcomer, overflow to the global queue.
     take_half();
     atomic { take(goroutine) }
  :: else ->
#ifdef TAIL_BEFORE_SLOT
     tail = (tail + 1) & 255;
     slot(tail + CAPACITY - 1) = goroutine
#else
     slot(tail) = goroutine;
     tail = (tail + 1) & 255
#endif
  fi
}

// The exchange is weak, but a spurious failure only repeats the same reads.
inline pop() {
  seen_head = head;
  do
  :: seen_head == tail -> break
  :: else ->
     batch[0] = slot(seen_head);
     advance_head(1);
     if
     :: advanced -> atomic { take(batch[0]) }; break
     :: else
     fi
  od;
  atomic { batch[0] = 0; seen_head = 0; advanced = false }
}

active proctype owner() {
  byte seen_head, count, index, batch[CAPACITY / 2];
  bool advanced;
  byte pushed;
  do
  :: pushed < GOROUTINES -> pushed++; push(pushed)
  :: pop()
  :: pushed == GOROUTINES && head == tail -> break
  od;
  _nr_pr == 1;  // The thieves have ended.
  atomic {
    for (index : 1 .. GOROUTINES) { assert(taken[index]) }
  }
}

active [THIEVES] proctype thief() {
  byte seen_head, count, index, batch[CAPACITY / 2];
  bool advanced;
  take_half()
}
