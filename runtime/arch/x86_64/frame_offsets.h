/* Offsets into frames.hpp's types, for the assembly. frames.cpp asserts each. */
#ifndef WEFT_RUNTIME_FRAME_OFFSETS_H
#define WEFT_RUNTIME_FRAME_OFFSETS_H

/* NOLINTBEGIN(modernize-macro-to-enum) */

#define FRAME_REGISTERS 8
#define RECORD_PRESERVED 8
#define RECORD_ARGUMENTS 48

/* NOLINTEND(modernize-macro-to-enum) */

#endif
