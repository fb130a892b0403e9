# find_package(weft): defines weft::weft, weft::shared and weft_instrument().

include("${CMAKE_CURRENT_LIST_DIR}/instrument.cmake")
weft_require_clang(CXX)
include("${CMAKE_CURRENT_LIST_DIR}/weft-targets.cmake")
