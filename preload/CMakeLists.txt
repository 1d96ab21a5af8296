file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(kerntape_preload SHARED ${sources})
set_target_properties(kerntape_preload PROPERTIES OUTPUT_NAME kerntape
                      LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
target_link_libraries(kerntape_preload PRIVATE kt_strict kt_record)
# Our threads outlive any dlclose, and nothing may be bound lazily inside a signal handler.
target_link_options(kerntape_preload PRIVATE
                    LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map
                    LINKER:--exclude-libs,ALL LINKER:-z,nodelete LINKER:-z,now)
# Packing a launch's arguments into vectors stalls the loads that follow.
set_source_files_properties(launches.c PROPERTIES COMPILE_OPTIONS -fno-tree-vectorize)
# A sanitizer's runtime calls dlsym before it is ready.
set_source_files_properties(dlsym.c PROPERTIES COMPILE_OPTIONS -fno-sanitize=all)
