add_executable(weft-maps disassembler.cpp elf_file.cpp listing.cpp main.cpp pointers.cpp program.cpp
                         report.cpp verify.cpp ../target/x86_64/inspection.cpp)
target_include_directories(weft-maps PRIVATE .. "${PROJECT_SOURCE_DIR}/include")
target_compile_definitions(weft-maps PRIVATE "WEFT_VERSION=\"${PROJECT_VERSION}\"")
target_link_libraries(weft-maps PRIVATE weft-llvm "${WEFT_LLVM_LIBRARY}")
set_target_properties(weft-maps PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
weft_enable_warnings(weft-maps)
