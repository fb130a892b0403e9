add_subdirectory(runtime)
add_subdirectory(bench)

find_program(WEFT_LIT NAMES lit lit.py HINTS "${weft_llvm_tools}" REQUIRED)
configure_file(lit.site.cfg.py.in lit.site.cfg.py @ONLY)

# The programs suite itself runs each program both plain and under stress.
foreach(suite IN ITEMS plugin inspect install docs model programs)
  add_test(NAME ${suite} COMMAND "${WEFT_LIT}" -sv "${CMAKE_CURRENT_BINARY_DIR}/${suite}")
  # lit keeps every core busy by itself.
  set_tests_properties(${suite} PROPERTIES RUN_SERIAL ON)
endforeach()
