# The tarball and the .deb.

set(CPACK_GENERATOR TGZ DEB)
set(CPACK_PACKAGE_FILE_NAME kerntape-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR})
set(CPACK_PACKAGE_CONTACT "The kerntape authors")
set(CPACK_PACKAGE_DESCRIPTION "Preload it into an unmodified job. It records every launch, copy, wait,
allocation and NCCL call, and tells where the time went and why.")
set(CPACK_STRIP_FILES ON)
set(CPACK_VERBATIM_VARIABLES ON)
set(CPACK_INSTALL_DEFAULT_DIRECTORY_PERMISSIONS OWNER_READ OWNER_WRITE OWNER_EXECUTE
    GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)
set(CPACK_PRE_BUILD_SCRIPTS ${CMAKE_CURRENT_SOURCE_DIR}/debian.cmake)
set(CPACK_PROJECT_CONFIG_FILE ${CMAKE_CURRENT_BINARY_DIR}/depends.cmake)

set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_ARCHITECTURE ${debian_architecture})
set(CPACK_DEBIAN_PACKAGE_SECTION devel)
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "libunwind8, libdw1") # these three are opened at run time
set(CPACK_DEBIAN_PACKAGE_SUGGESTS libmicrohttpd12)
set(CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA ${CMAKE_CURRENT_BINARY_DIR}/triggers)
file(WRITE ${CMAKE_CURRENT_BINARY_DIR}/triggers "activate-noawait ldconfig\n")

# dpkg-shlibdeps would ask this machine's glibc, which need not be the one that we linked.
file(GENERATE OUTPUT depends.cmake CONTENT
     "${find_glibc}\nset(CPACK_DEBIAN_PACKAGE_DEPENDS \"libc6 (>= \${glibc})\")\n")

include(CPack)
