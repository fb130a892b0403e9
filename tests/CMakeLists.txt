add_subdirectory(runtime)
add_subdirectory(bench)

find_program(WEFT_LIT NAMES lit lit.py HINTS "${weft_llvm_tools}" REQUIRED)
configure_file(lit.site.cfg.py.in lit.site.cfg.py @ONLY)

foreach(suite IN ITEMS plugin inspect install programs)
  add_test(NAME ${suite} COMMAND "${WEFT_LIT}" -sv "${CMAKE_CURRENT_BINARY_DIR}/${suite}")
endforeach()
add_test(NAME programs-stress COMMAND "${WEFT_LIT}" -sv "${CMAKE_CURRENT_BINARY_DIR}/programs")
set_tests_properties(programs-stress PROPERTIES ENVIRONMENT WEFT_DEBUG=stress=1)
# Both runs write the same files.
set_tests_properties(programs programs-stress PROPERTIES RESOURCE_LOCK programs)
