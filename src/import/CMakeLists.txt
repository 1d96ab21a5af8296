file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(kt_import STATIC ${sources})
target_include_directories(kt_import SYSTEM PUBLIC ${KERNTAPE_IBERTY_INCLUDE})
target_link_libraries(kt_import PUBLIC kt_tape ${KERNTAPE_IBERTY}
                      PRIVATE kt_strict kt_sqlite kt_zlib kt_csv kt_yajl)
