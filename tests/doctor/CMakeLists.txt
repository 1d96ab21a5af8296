set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/doctor)
add_library(bad_disk MODULE bad_disk.c)
add_library(bypass MODULE bypass.c)
target_link_libraries(bypass PRIVATE ${CMAKE_DL_LIBS})
# A sanitizer's runtime calls dlsym before it is ready.
target_compile_options(bypass PRIVATE -fno-sanitize=all -O2)

if(KERNTAPE_PYTHON)
  include(../suites.cmake)
  pytest_suites(doctor. TIMEOUT 600 RESOURCE_LOCK real_time)
endif()
