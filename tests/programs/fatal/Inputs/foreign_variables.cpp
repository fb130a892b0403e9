// The foreign half of shared_thread_local.cpp.

extern thread_local int defined_variable;
inline thread_local int inline_variable = 0;
thread_local int foreign_variable = 0;

int foreign_sum() { return defined_variable + inline_variable + foreign_variable; }
