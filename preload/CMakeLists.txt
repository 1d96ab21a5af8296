file(GLOB sources CONFIGURE_DEPENDS *.c)
list(FILTER sources EXCLUDE REGEX "/(nccl|nvtx)\\.c$")
add_library(kerntape_preload SHARED ${sources})

# A toolkit need not have these headers, and each feature is left out without its own.
function(add_feature name header)
  string(TOUPPER ${name} NAME)
  find_nvidia_header(KERNTAPE_${NAME}_INCLUDE ${header})
  if(NOT KERNTAPE_${NAME}_INCLUDE)
    message(WARNING "${header} was not found, so ${NAME} will not be recorded. tools/quickstart fetches it.")
    return()
  endif()
  target_sources(kerntape_preload PRIVATE ${name}.c)
  target_compile_definitions(kerntape_preload PRIVATE KT_WITH_${NAME})
  # After the toolkit's, so that fetched CUDA headers beside it are not mixed in.
  target_compile_options(kerntape_preload PRIVATE -idirafter${KERNTAPE_${NAME}_INCLUDE})
endfunction()
add_feature(nccl nccl.h)
add_feature(nvtx nvtx3/nvToolsExt.h)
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
