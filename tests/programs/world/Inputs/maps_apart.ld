/* Gives the maps pages of their own. */
SECTIONS {
  .weft_maps : ALIGN(4096) {
    maps_begin = .;
    *(.weft_maps)
    . = ALIGN(4096);
    maps_end = .;
  }
} INSERT AFTER .rodata;
