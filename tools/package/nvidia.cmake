# Finds NVIDIA's headers, which are the same for every machine that we build for.

set(oldest_cuda 12080) # tools/deps.sh reads this line too
set(nvidia_prefixes $ENV{CUDA_HOME} $ENV{CUDA_PATH} ${PROJECT_SOURCE_DIR}/.deps/cuda /usr/local/cuda)
if(SKBUILD)
  # Those that pip installed for this build come first, since a toolkit may be too old.
  execute_process(COMMAND ${Python_EXECUTABLE} -c "import nvidia; print(*nvidia.__path__, sep=';', end='')"
                  OUTPUT_VARIABLE wheel_folders ERROR_QUIET)
  foreach(folder ${wheel_folders})
    list(PREPEND nvidia_prefixes ${folder}/cu13 ${folder}/nccl)
  endforeach()
endif()

function(find_nvidia_header variable header)
  find_path(${variable} ${header} HINTS ${KERNTAPE_CUDA_INCLUDE} ${nvidia_prefixes}
            PATH_SUFFIXES include NO_CMAKE_FIND_ROOT_PATH)
endfunction()

find_nvidia_header(KERNTAPE_CUDA_INCLUDE cudaTypedefs.h)
set(remedy "Run tools/quickstart, which fetches them, or set CUDA_HOME.")
if(NOT EXISTS ${KERNTAPE_CUDA_INCLUDE}/cuda.h)
  unset(KERNTAPE_CUDA_INCLUDE CACHE)
  message(FATAL_ERROR "NVIDIA's headers were not found. ${remedy}")
endif()
file(STRINGS ${KERNTAPE_CUDA_INCLUDE}/cuda.h cuda_version REGEX "^#define CUDA_VERSION ")
string(REGEX MATCH "[0-9]+" cuda_version "${cuda_version}")
if(cuda_version LESS oldest_cuda)
  set(too_old ${KERNTAPE_CUDA_INCLUDE})
  unset(KERNTAPE_CUDA_INCLUDE CACHE)
  message(FATAL_ERROR "The headers of CUDA 12.8 or later are needed, and those in ${too_old} are "
                      "older. ${remedy}")
endif()
add_library(kt_cuda_headers INTERFACE)
target_include_directories(kt_cuda_headers SYSTEM INTERFACE ${KERNTAPE_CUDA_INCLUDE})
