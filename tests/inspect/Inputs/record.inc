# Writes maps by hand from docs/maps.md, so that these tests do not depend on the plugin.

.set STACK_CHECK, 1
.set NOSPLIT, 2
.set NOPREEMPT, 4
.set DYNAMIC_FRAME, 16

# A pointer table for the next record: define `table` to emit it, and set `has_table`.
.set has_table, 0

.macro begin_function name
  .type \name, @function
\name:
.endm

# Ends a function with its trailer and writes its record. `ranges` are triples of gap, length and
# reason, each below 128.
.macro end_function name, flags, frame, ranges:vararg
  .byte 0x0f, 0x1f, 0x05
  .long .Lrecord\@ - . - 4
.Lcode_end\@:
  .size \name, . - \name
  .pushsection .weft_maps, "a", @progbits, unique, \@
.Lrecord\@:
  .byte 1
  .long \name - .
  .uleb128 .Lend\@ - .Lbody\@
.Lbody\@:
  .uleb128 .Lcode_end\@ - \name, \flags, \frame, .Ltable\@ - .Lranges\@
.Lranges\@:
  .ifnb \ranges
    .byte \ranges
  .endif
.Ltable\@:
  .if has_table
    table
  .endif
.Lend\@:
  .popsection
.endm

.section .note.GNU-stack, "", @progbits
.text
