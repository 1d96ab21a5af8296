file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(kt_record STATIC ${sources})
target_link_libraries(kt_record PRIVATE kt_strict
                      PUBLIC kt_tape kt_cuda_headers Threads::Threads ${CMAKE_DL_LIBS})
