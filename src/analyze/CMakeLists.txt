file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
add_library(kt_analyze STATIC ${sources})
target_link_libraries(kt_analyze PUBLIC kt_import m Threads::Threads PRIVATE kt_strict)

# Only libdw's headers are needed. The library itself is looked for at run time.
option(KERNTAPE_LIBDW "Name native call sites with libdw, if its headers are found" ON)
find_header(KERNTAPE_LIBDW_INCLUDE elfutils/libdwelf.h libdw-dev libelf-dev)
target_link_libraries(kt_analyze PUBLIC ${CMAKE_DL_LIBS})
if(KERNTAPE_LIBDW AND KERNTAPE_LIBDW_INCLUDE)
  target_include_directories(kt_analyze SYSTEM PRIVATE ${KERNTAPE_LIBDW_INCLUDE})
  target_compile_definitions(kt_analyze PRIVATE KT_HAVE_LIBDW)
else()
  message(STATUS "Building without libdw, so native call sites will show as module and offset")
endif()
