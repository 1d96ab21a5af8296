# Every build can compile these, so that the static analysis sees them. Only one that tools/fuzz has
# configured can link them.
add_library(kt_fuzzing STATIC EXCLUDE_FROM_ALL harness.c
            "$<FILTER:$<TARGET_OBJECTS:kt_command>,EXCLUDE,/main\\.c\\.o$>")
add_dependencies(kt_fuzzing kt_command)
target_include_directories(kt_fuzzing PUBLIC ${PROJECT_SOURCE_DIR}/tools)
target_link_libraries(kt_fuzzing PUBLIC kt_output kt_sqlite kt_yajl kt_zlib)
target_link_options(kt_fuzzing PUBLIC -fsanitize=fuzzer
                    LINKER:--wrap=kt_demangle,--wrap=kt_in_parallel)

set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/fuzz)
add_executable(fuzz_tape EXCLUDE_FROM_ALL tape.c tape_mutator.c)
add_executable(fuzz_text EXCLUDE_FROM_ALL text.c)
add_executable(fuzz_database EXCLUDE_FROM_ALL database.c)
add_custom_target(fuzzers)
foreach(fuzzer fuzz_tape fuzz_text fuzz_database)
  target_link_libraries(${fuzzer} PRIVATE kt_fuzzing)
  add_dependencies(fuzzers ${fuzzer})
endforeach()
