// Clang's static analyser, in clang-tidy too, takes every -fplugin for a set of checkers, and warns
// about one that does not state its version.

#include <clang/Basic/Version.inc>

// NOLINTNEXTLINE(readability-identifier-naming): Clang's name.
extern "C" const char clang_analyzerAPIVersionString[] = CLANG_VERSION_STRING;
