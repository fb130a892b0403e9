# weft-llvm: the headers of the LLVM and Clang that the compiler itself is made of. It links
# nothing, because a plugin takes those symbols from the compiler that loads it.

execute_process(
  COMMAND "${CMAKE_CXX_COMPILER}" -print-resource-dir
  OUTPUT_VARIABLE weft_clang_resources
  OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
cmake_path(SET weft_llvm_root NORMALIZE "${weft_clang_resources}/../../..")

find_path(WEFT_LLVM_INCLUDE_DIR llvm/Pass.h HINTS "${weft_llvm_root}/include")
find_path(WEFT_CLANG_INCLUDE_DIR clang/AST/Decl.h HINTS "${weft_llvm_root}/include")
find_library(WEFT_LLVM_LIBRARY NAMES LLVM-22 LLVM HINTS "${weft_llvm_root}/lib")
if(NOT WEFT_LLVM_INCLUDE_DIR OR NOT WEFT_CLANG_INCLUDE_DIR OR NOT WEFT_LLVM_LIBRARY)
  message(FATAL_ERROR "Weft needs the development files of LLVM and Clang 22 "
                      "(on Debian: llvm-22-dev and libclang-22-dev).")
endif()
cmake_path(APPEND weft_llvm_root bin OUTPUT_VARIABLE weft_llvm_tools)

add_library(weft-llvm INTERFACE)
target_include_directories(weft-llvm SYSTEM INTERFACE "${WEFT_LLVM_INCLUDE_DIR}"
                                                      "${WEFT_CLANG_INCLUDE_DIR}")
target_compile_definitions(weft-llvm INTERFACE __STDC_CONSTANT_MACROS __STDC_FORMAT_MACROS
                                               __STDC_LIMIT_MACROS)
