# cmake -DNM=... -DLIBRARY=libweft-shared.so -DOUTPUT=weft.link -P write_link_options.cmake
#
# Writes the linker options that go with libweft.a. They pull in the whole runtime and export what
# the shared runtime exports, so that every managed library in the process binds to this one copy.
# --dynamic-list would be shorter, but in a shared library it stops all other interposition, and
# gold takes neither patterns nor a list for --export-dynamic-symbol.

execute_process(
  COMMAND "${NM}" --dynamic --defined-only --portability "${LIBRARY}"
  OUTPUT_VARIABLE table COMMAND_ERROR_IS_FATAL ANY)
string(REGEX MATCHALL "[^\n]+" rows "${table}")
# Names of versions, and symbols that the linker made for the library itself.
list(FILTER rows EXCLUDE REGEX " A |^(_init|_fini|_end|_edata|__bss_start)[ @]")
list(TRANSFORM rows REPLACE "^([^ @]+).*$" "--undefined=\\1 --export-dynamic-symbol=\\1\n")
file(WRITE "${OUTPUT}" ${rows})
