set(sim_dir ${PROJECT_BINARY_DIR}/sim)

# A stand-in for NVIDIA's lib<name>.so.<version>. Like the real ones, it calls its own functions
# and not an interposer's, and stays loaded.
function(sim_library target name version directory)
  add_library(${target} SHARED ${ARGN})
  set_target_properties(${target} PROPERTIES OUTPUT_NAME ${name} SUFFIX .so.${version}
                                             LIBRARY_OUTPUT_DIRECTORY ${directory})
  target_link_libraries(${target} PUBLIC kt_cuda_headers
                                  PRIVATE kt_strict Threads::Threads ${CMAKE_DL_LIBS})
  target_link_options(${target} PRIVATE LINKER:-Bsymbolic LINKER:-z,nodelete)
endfunction()

sim_library(sim_cuda cuda 1 ${sim_dir}
  driver/capture.c driver/context.c driver/device.c driver/entries.c driver/errors.c
  driver/event.c driver/faults.c driver/graph.c driver/kernels.c driver/launch.c driver/memory.c
  driver/module.c driver/pool.c driver/settings.c driver/stream.c driver/timeline.c
  driver/transfer.c)
set_target_properties(sim_cuda PROPERTIES SUFFIX .so SOVERSION 1) # with the name to link by

# In a folder of their own, so that putting the simulated driver on the path never hides a real
# runtime.
foreach(major 12 13)
  set(runtime sim_cudart${major})
  sim_library(${runtime} cudart ${major} ${sim_dir}/runtime runtime.c)
  configure_file(runtime.map.in runtime${major}.map @ONLY)
  target_compile_definitions(${runtime} PRIVATE RUNTIME_MAJOR=${major})
  target_link_options(${runtime} PRIVATE
                      LINKER:--version-script=${CMAKE_CURRENT_BINARY_DIR}/runtime${major}.map)
endforeach()
