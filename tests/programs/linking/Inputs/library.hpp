// The interface of library.cpp, which is built both managed and foreign.
#pragma once

#include "basics.h"

extern thread_local int library_variable;

extern "C" {

void library_spin(hog_control* control);
int library_huge_frame(int value);
void library_throw(int value);
int library_read_variable();

// The program may interpose its own `greeting`.
const char* greeting();
const char* library_greeting();

// These depend on which module calls the dynamic linker.
const char* next_greeting();
bool can_open(const char* name);

}  // extern "C"
