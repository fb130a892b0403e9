#include "foreign_signals.hpp"

counter foreign_handled;

void foreign_handler(int number) {
  REQUIRE(use_huge_frame(number) == number);
  increment(&foreign_handled);
}

void foreign_sigaction(int number, void (*handler)(int)) {
  struct sigaction action{};
  action.sa_handler = handler;
  action.sa_flags = SA_RESTART;
  REQUIRE(sigaction(number, &action, nullptr) == 0);
}

void foreign_signal(int number, void (*handler)(int)) {
  REQUIRE(std::signal(number, handler) != SIG_ERR);
}

void foreign_block_all() {
  sigset_t all;
  sigfillset(&all);
  REQUIRE(pthread_sigmask(SIG_SETMASK, &all, nullptr) == 0);
}

int foreign_read(const volatile int* address) { return *address; }
