# Builds with Debian's gcc against one of conda-forge's sysroots, so for its glibc and its machine.
# Set KERNTAPE_SYSROOT to the folder MACHINE-conda-linux-gnu/sysroot.
list(APPEND CMAKE_TRY_COMPILE_PLATFORM_VARIABLES KERNTAPE_SYSROOT)
if(NOT KERNTAPE_SYSROOT MATCHES "/(x86_64|aarch64)-conda-linux-gnu/sysroot/?$")
  message(FATAL_ERROR "KERNTAPE_SYSROOT must end in MACHINE-conda-linux-gnu/sysroot")
endif()
set(machine ${CMAKE_MATCH_1})

set(CMAKE_SYSROOT ${KERNTAPE_SYSROOT})
set(CMAKE_C_COMPILER ${machine}-linux-gnu-gcc)
if(NOT machine STREQUAL CMAKE_HOST_SYSTEM_PROCESSOR)
  set(CMAKE_SYSTEM_NAME Linux)
  set(CMAKE_SYSTEM_PROCESSOR ${machine})
  set(CMAKE_CROSSCOMPILING_EMULATOR qemu-${machine} -L ${CMAKE_SYSROOT})
endif()
set(CMAKE_LIBRARY_ARCHITECTURE ${machine}-linux-gnu)
set(CMAKE_FIND_ROOT_PATH_MODE_PROGRAM NEVER)
set(CMAKE_FIND_ROOT_PATH_MODE_INCLUDE ONLY)
set(CMAKE_FIND_ROOT_PATH_MODE_LIBRARY ONLY)

# Despite --sysroot, Debian's gcc would look first at its own glibc.
execute_process(COMMAND ${CMAKE_C_COMPILER} -print-file-name=include OUTPUT_VARIABLE gcc_headers
                OUTPUT_STRIP_TRAILING_WHITESPACE)
set(CMAKE_C_FLAGS_INIT "-nostdinc -isystem ${gcc_headers} -idirafter =/usr/include")
foreach(kind EXE SHARED MODULE)
  set(CMAKE_${kind}_LINKER_FLAGS_INIT
      "-B\"${CMAKE_SYSROOT}/usr/lib64\" -L=/usr/lib64 -Wl,-rpath-link,\"${CMAKE_SYSROOT}/lib64\"")
endforeach()
