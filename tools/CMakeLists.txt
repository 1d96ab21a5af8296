file(GLOB sources CONFIGURE_DEPENDS *.c doctor/*.c)
add_executable(kt_command ${sources})
set_target_properties(kt_command PROPERTIES OUTPUT_NAME kerntape)
target_link_libraries(kt_command PRIVATE kt_strict kt_output kt_zlib kt_cuda_headers
                      kt_sqlite kt_csv kt_yajl) # doctor says which of these three were found

# Relative, so that an installed tree can be moved.
file(RELATIVE_PATH way ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
set_source_files_properties(preload.c PROPERTIES COMPILE_DEFINITIONS KT_WAY_TO_LIBRARIES="${way}")

# Only libmicrohttpd's header is needed. The library itself is looked for at run time.
option(KERNTAPE_MICROHTTPD "Serve metrics with libmicrohttpd, if its header is found" ON)
find_header(KERNTAPE_MICROHTTPD_INCLUDE microhttpd.h libmicrohttpd-dev)
if(KERNTAPE_MICROHTTPD AND KERNTAPE_MICROHTTPD_INCLUDE)
  target_include_directories(kt_command SYSTEM PRIVATE ${KERNTAPE_MICROHTTPD_INCLUDE})
  target_compile_definitions(kt_command PRIVATE KT_HAVE_MICROHTTPD)
else()
  message(STATUS "Building without libmicrohttpd (libmicrohttpd-dev), so metrics cannot listen")
endif()
