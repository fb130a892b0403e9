// A prebuilt library that installs and handles signals.
#pragma once

#include <csignal>

#include "basics.h"

extern counter foreign_handled;

void foreign_handler(int number);
void foreign_sigaction(int number, void (*handler)(int));
void foreign_signal(int number, void (*handler)(int));
void foreign_block_all();
int foreign_read(const volatile int* address);
