extern "C" const char* greeting() { return "last"; }
