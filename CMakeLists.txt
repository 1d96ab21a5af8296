cmake_minimum_required(VERSION 3.18)
project(kerntape VERSION 0.1.0 DESCRIPTION "A flight recorder for CUDA jobs" LANGUAGES C)

option(KERNTAPE_TESTS "Build the tests and the simulator too" ON)
option(KERNTAPE_WERROR "Treat compiler warnings as errors" OFF)
set(KERNTAPE_SANITIZE "" CACHE STRING "Sanitizers to build with: address,undefined or thread")

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "Build type" FORCE)
endif()
include(GNUInstallDirs)
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)

add_compile_definitions(_GNU_SOURCE KT_VERSION="${PROJECT_VERSION}")
include_directories(include src)
if(KERNTAPE_SANITIZE)
  add_compile_options(-fsanitize=${KERNTAPE_SANITIZE} -fno-sanitize-recover=all
                      -fno-omit-frame-pointer)
  add_link_options(-fsanitize=${KERNTAPE_SANITIZE})
endif()

# The type check. The product's targets link it; tests do not.
add_library(kt_strict INTERFACE)
target_compile_options(kt_strict INTERFACE -Wall -Wextra -Wconversion -Wshadow
                       $<$<BOOL:${KERNTAPE_WERROR}>:-Werror>)

find_package(Threads REQUIRED)

include(tools/package/nvidia.cmake)
include(tools/package/libraries.cmake)

foreach(part src/tape src/record preload src/import src/analyze src/output tools tools/package)
  add_subdirectory(${part})
endforeach()
if(KERNTAPE_TESTS)
  enable_testing()
  if(NOT KERNTAPE_TEST_FOLDERS) # a cross build may have a compiler for only some
    set(KERNTAPE_TEST_FOLDERS sim unit hosts stacks cluster command gpu bench doctor surface install
        fuzz)
  endif()
  foreach(part ${KERNTAPE_TEST_FOLDERS})
    add_subdirectory(tests/${part})
  endforeach()
endif()
