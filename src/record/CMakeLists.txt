file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(kt_record STATIC ${sources})
target_link_libraries(kt_record PRIVATE kt_strict
                      PUBLIC kt_tape kt_cuda_headers Threads::Threads ${CMAKE_DL_LIBS})
# A sanitizer's runtime calls dlsym, and so this file, before it is ready.
set_source_files_properties(loader.c PROPERTIES COMPILE_OPTIONS -fno-sanitize=all)
