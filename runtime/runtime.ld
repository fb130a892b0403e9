/* Joins the runtime's code into one section with known bounds, so that the signal handler can tell
 * it from the program's by address alone. */
SECTIONS {
  .text 0 : {
    weft_text_begin = .;
    *(.text .text.*)
    weft_text_end = .;
  }
}
