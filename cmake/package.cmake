# `cpack` in the build directory makes a Debian package.

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "The Weft authors")
set(CPACK_PACKAGE_DESCRIPTION "A Clang plugin, a runtime, the weft++ driver and the weft-maps inspector.")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION devel)
# Clang brings the linker and the standard headers. Boost.Context is inside the runtime.
# dpkg-shlibdeps finds the rest, but loses LLVM's library among its symbolic links.
set(CPACK_DEBIAN_PACKAGE_DEPENDS "clang-22, libllvm22")
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
# For <weft/asio.hpp> and weft.pc.
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "libboost-dev, pkg-config")
include(CPack)
