# Finds the libraries that the product is built with, and lists those that end up inside it.

option(KERNTAPE_UNPACK "Unpack missing libraries from apt's sources into the build folder" OFF)
set(unpacked ${PROJECT_BINARY_DIR}/unpacked)
set(debian_architecture amd64)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "^(aarch64|arm64)$")
  set(debian_architecture arm64)
endif()
if(KERNTAPE_UNPACK)
  list(APPEND CMAKE_FIND_ROOT_PATH ${unpacked})
endif()

# After one failure, as without a network, it tries no more.
function(unpack_packages)
  get_property(failed GLOBAL PROPERTY kt_unpack_failed)
  find_program(KERNTAPE_APT apt-get NO_CMAKE_FIND_ROOT_PATH)
  if(NOT KERNTAPE_UNPACK OR NOT KERNTAPE_APT OR failed)
    return()
  endif()
  message(STATUS "Unpacking ${ARGN} into ${unpacked}")
  execute_process(COMMAND ${PROJECT_SOURCE_DIR}/tools/package/unpack ${unpacked}
                          ${debian_architecture} ${ARGN} RESULT_VARIABLE failed)
  set_property(GLOBAL PROPERTY kt_unpack_failed "${failed}")
endfunction()

# For a library that is opened at run time. Further arguments are its Debian packages.
function(find_header variable header)
  find_path(${variable} ${header})
  if(NOT ${variable})
    unpack_packages(${ARGN})
    find_path(${variable} ${header})
  endif()
endfunction()

# A library whose code goes into our binaries. Sets KERNTAPE_NAME_INCLUDE, and the variable that
# LIBRARY names to the first of FILES. PACKAGES is Debian's name for it, then Fedora's.
function(bundled_library name)
  cmake_parse_arguments(PARSE_ARGV 1 its "REQUIRED" "LIBRARY;TITLE;LICENCE;HOME"
                        "HEADERS;FILES;PACKAGES")
  string(TOUPPER KERNTAPE_${name}_INCLUDE include)
  list(GET its_PACKAGES 0 debian)
  list(GET its_PACKAGES 1 fedora)
  foreach(attempt first unpacked)
    find_path(${include} NAMES ${its_HEADERS})
    set(code ${${include}})
    if(its_LIBRARY)
      find_library(${its_LIBRARY} NAMES ${its_FILES})
      set(code ${${its_LIBRARY}})
    endif()
    if(${include} AND code)
      if(NOT code MATCHES "\\.so$")
        set_property(GLOBAL APPEND PROPERTY kt_bundled ${name})
        set_property(GLOBAL PROPERTY kt_about_${name}
                     "${its_TITLE}" "${its_LICENCE}" ${its_HOME} ${${include}} ${debian} ${fedora})
      endif()
      return()
    elseif(attempt STREQUAL first)
      unpack_packages(${debian})
    endif()
  endforeach()
  if(its_REQUIRED)
    set(lacked_debian "${lacked_debian} ${debian}" PARENT_SCOPE)
    set(lacked_fedora "${lacked_fedora} ${fedora}" PARENT_SCOPE)
  endif()
endfunction()

bundled_library(zstd REQUIRED HEADERS zstd.h LIBRARY KERNTAPE_ZSTD FILES libzstd.a
                PACKAGES libzstd-dev libzstd-static
                TITLE Zstandard LICENCE BSD-3-Clause HOME https://github.com/facebook/zstd)
bundled_library(iberty REQUIRED HEADERS libiberty/demangle.h demangle.h
                LIBRARY KERNTAPE_IBERTY FILES libiberty.a PACKAGES libiberty-dev binutils-devel
                TITLE libiberty HOME https://gcc.gnu.org
                LICENCE "LGPL-2.1-or-later, and in parts GPL-2.0-or-later with leave to link")
bundled_library(uthash REQUIRED HEADERS uthash.h PACKAGES uthash-dev uthash-devel
                TITLE uthash LICENCE BSD-1-Clause HOME https://github.com/troydhanson/uthash)
if(lacked_debian)
  message(FATAL_ERROR "Libraries are missing. zstd and libiberty must be static archives.\n"
                      "  Debian, Ubuntu: apt-get install${lacked_debian}\n"
                      "  Fedora, RHEL:   dnf install${lacked_fedora}\n"
                      "Or name the prefix that holds them in CMAKE_PREFIX_PATH.")
endif()
include_directories(SYSTEM ${KERNTAPE_ZSTD_INCLUDE} ${KERNTAPE_UTHASH_INCLUDE})

# Some systems give libiberty's headers no folder of their own.
if(NOT EXISTS ${KERNTAPE_IBERTY_INCLUDE}/libiberty/demangle.h)
  file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/iberty)
  file(CREATE_LINK ${KERNTAPE_IBERTY_INCLUDE} ${PROJECT_BINARY_DIR}/iberty/libiberty SYMBOLIC)
  set(KERNTAPE_IBERTY_INCLUDE ${PROJECT_BINARY_DIR}/iberty)
endif()

# Makes the target kt_NAME. It defines KT_HAVE_NAME and links the library only if that is found, so
# that a machine without it merely lacks a format. An archive is preferred, which keeps the command
# running on machines that do not have the library.
function(optional_library name header library package)
  cmake_parse_arguments(PARSE_ARGV 4 its "" "" NEEDS)
  string(TOUPPER ${name} NAME)
  option(KERNTAPE_${NAME} "Use ${name}, if it is found" ON)
  add_library(kt_${name} INTERFACE)
  if(KERNTAPE_${NAME})
    bundled_library(${name} ${its_UNPARSED_ARGUMENTS} HEADERS ${header} PACKAGES ${package}
                    LIBRARY KERNTAPE_${NAME}_LIBRARY FILES lib${library}.a lib${library}_s.a ${library})
  endif()
  if(KERNTAPE_${NAME} AND KERNTAPE_${NAME}_INCLUDE AND KERNTAPE_${NAME}_LIBRARY)
    target_compile_definitions(kt_${name} INTERFACE KT_HAVE_${NAME})
    target_include_directories(kt_${name} SYSTEM INTERFACE ${KERNTAPE_${NAME}_INCLUDE})
    target_link_libraries(kt_${name} INTERFACE ${KERNTAPE_${NAME}_LIBRARY} ${its_NEEDS})
  else()
    list(JOIN package " or " package)
    message(STATUS "Building without ${name} (${package}), so formats that need it are refused")
  endif()
endfunction()

optional_library(sqlite sqlite3.h sqlite3 "libsqlite3-dev;sqlite-devel"
                 TITLE SQLite LICENCE "public domain" HOME https://sqlite.org
                 NEEDS m Threads::Threads ${CMAKE_DL_LIBS})
optional_library(zlib zlib.h z "zlib1g-dev;zlib-devel" TITLE zlib LICENCE Zlib HOME https://zlib.net)
optional_library(csv csv.h csv "libcsv-dev;libcsv-devel"
                 TITLE libcsv LICENCE LGPL-2.1-or-later HOME https://github.com/rgamble/libcsv)
optional_library(yajl yajl/yajl_parse.h yajl "libyajl-dev;yajl-devel"
                 TITLE YAJL LICENCE ISC HOME https://github.com/lloyd/yajl)
