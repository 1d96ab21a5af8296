cmake_minimum_required(VERSION 3.18)
project(kerntape VERSION 0.1.0 LANGUAGES C)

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

# NVIDIA's headers: a toolkit's, or those that tools/quickstart puts in .deps.
find_path(KERNTAPE_CUDA_INCLUDE cudaTypedefs.h
          HINTS ENV CUDA_HOME ENV CUDA_PATH ${PROJECT_SOURCE_DIR}/.deps/cuda /usr/local/cuda
          PATH_SUFFIXES include)
if(NOT KERNTAPE_CUDA_INCLUDE)
  message(FATAL_ERROR "NVIDIA's headers were not found. Run tools/quickstart, or set CUDA_HOME.")
endif()
add_library(kt_cuda_headers INTERFACE)
target_include_directories(kt_cuda_headers SYSTEM INTERFACE ${KERNTAPE_CUDA_INCLUDE})

find_path(KERNTAPE_ZSTD_INCLUDE zstd.h REQUIRED)
find_library(KERNTAPE_ZSTD libzstd.a REQUIRED)
find_path(KERNTAPE_UTHASH_INCLUDE uthash.h REQUIRED)
include_directories(SYSTEM ${KERNTAPE_ZSTD_INCLUDE} ${KERNTAPE_UTHASH_INCLUDE})

# Makes the target kt_NAME. It defines KT_HAVE_NAME and links the library only if that is found, so
# that a machine without it merely lacks a format. An archive is preferred, which keeps the command
# running on machines that do not have the library.
function(optional_library name header library package)
  string(TOUPPER ${name} NAME)
  option(KERNTAPE_${NAME} "Use ${name}, if it is found" ON)
  find_path(KERNTAPE_${NAME}_INCLUDE ${header})
  find_library(KERNTAPE_${NAME}_LIBRARY NAMES lib${library}.a lib${library}_s.a ${library})
  add_library(kt_${name} INTERFACE)
  if(KERNTAPE_${NAME} AND KERNTAPE_${NAME}_INCLUDE AND KERNTAPE_${NAME}_LIBRARY)
    target_compile_definitions(kt_${name} INTERFACE KT_HAVE_${NAME})
    target_include_directories(kt_${name} SYSTEM INTERFACE ${KERNTAPE_${NAME}_INCLUDE})
    target_link_libraries(kt_${name} INTERFACE ${KERNTAPE_${NAME}_LIBRARY} ${ARGN})
  else()
    message(STATUS "Building without ${name} (${package}), so formats that need it are refused")
  endif()
endfunction()
optional_library(sqlite sqlite3.h sqlite3 libsqlite3-dev m Threads::Threads ${CMAKE_DL_LIBS})
optional_library(zlib zlib.h z zlib1g-dev)
optional_library(csv csv.h csv libcsv-dev)
optional_library(yajl yajl/yajl_parse.h yajl libyajl-dev)

enable_testing()
foreach(part src/tape src/record preload src/import src/analyze src/output tools
        tests/sim tests/unit tests/hosts tests/stacks tests/cluster tests/command tests/gpu tests/bench
        tests/doctor tests/surface)
  add_subdirectory(${part})
endforeach()
