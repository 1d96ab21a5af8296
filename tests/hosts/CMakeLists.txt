# Programs that stand in for a user's job, and the tests that record them on the simulator.
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/hosts)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/hosts)
link_libraries(kt_cuda_headers Threads::Threads ${CMAKE_DL_LIBS})

add_executable(drive drive.c drive_cuda.c)
target_link_libraries(drive PRIVATE sim_cuda)
set_target_properties(drive PROPERTIES SKIP_BUILD_RPATH ON) # the GPU tests use it too
add_executable(doors doors.c ../sim/check.c)
add_executable(extensions extensions.c)
set_target_properties(extensions PROPERTIES ENABLE_EXPORTS ON)
add_library(waiter MODULE waiter.c)
add_executable(count_records count_records.c)
target_link_libraries(count_records PRIVATE kerntape_reader)
add_library(interposer MODULE interposer.c)

# A second copy of one runtime, as when a wheel brings its own.
sim_library(sim_cudart_copy cudart-copy 13 ${CMAKE_LIBRARY_OUTPUT_DIRECTORY} ../sim/runtime.c)
target_compile_definitions(sim_cudart_copy PRIVATE RUNTIME_MAJOR=13)
target_link_options(sim_cudart_copy PRIVATE LINKER:--version-script=${PROJECT_BINARY_DIR}/tests/sim/runtime13.map)

foreach(runtime 12 13 _copy)
  add_library(extension${runtime} MODULE extension.c)
  target_link_libraries(extension${runtime} PRIVATE sim_cudart${runtime})
  string(REPLACE _copy 13 major ${runtime})
  target_compile_definitions(extension${runtime} PRIVATE RUNTIME_MAJOR=${major})
endforeach()

if(KERNTAPE_PYTHON)
  file(GLOB suites CONFIGURE_DEPENDS test_*.py)
  foreach(suite ${suites})
    get_filename_component(name ${suite} NAME_WE)
    string(REPLACE test_ hosts_ name ${name})
    add_test(NAME ${name} COMMAND ${KERNTAPE_PYTHON} -m pytest -q ${suite})
    set_tests_properties(${name} PROPERTIES ENVIRONMENT KERNTAPE_BUILD=${PROJECT_BINARY_DIR} TIMEOUT 900)
  endforeach()
  set_tests_properties(hosts_threads hosts_contexts hosts_graphs PROPERTIES LABELS threads)
endif()
