# These need a CUDA toolkit to build, and a GPU to run.
find_program(KERNTAPE_NVCC nvcc HINTS ${KERNTAPE_CUDA_INCLUDE}/../bin)
find_library(KERNTAPE_CUPTI cupti HINTS ${KERNTAPE_CUDA_INCLUDE}/.. PATH_SUFFIXES lib64 lib extras/CUPTI/lib64)
find_path(KERNTAPE_CUPTI_INCLUDE cupti.h HINTS ${KERNTAPE_CUDA_INCLUDE} ${KERNTAPE_CUDA_INCLUDE}/../extras/CUPTI/include)

function(cuda_program name source)
  add_custom_command(OUTPUT ${PROJECT_BINARY_DIR}/tests/${name} DEPENDS ${source} ${PROJECT_SOURCE_DIR}/tests/gpu/jobs/job.cuh
                             ${PROJECT_SOURCE_DIR}/include/kerntape/blocks.cuh
                     COMMAND ${KERNTAPE_NVCC} -O2 -g -I${PROJECT_SOURCE_DIR}/include -gencode arch=compute_75,code=compute_75 -gencode arch=compute_90,code=sm_90 -o ${PROJECT_BINARY_DIR}/tests/${name} ${CMAKE_CURRENT_SOURCE_DIR}/${source} ${ARGN})
  add_custom_target(gpu_${name} ALL DEPENDS ${PROJECT_BINARY_DIR}/tests/${name})
endfunction()

if(KERNTAPE_NVCC AND KERNTAPE_CUPTI AND KERNTAPE_CUPTI_INCLUDE AND NOT KERNTAPE_SANITIZE)
  add_library(cupti_reference MODULE cupti_reference.c)
  target_include_directories(cupti_reference SYSTEM PRIVATE ${KERNTAPE_CUPTI_INCLUDE} ${KERNTAPE_IBERTY_INCLUDE})
  target_link_libraries(cupti_reference PRIVATE kt_cuda_headers ${KERNTAPE_CUPTI} ${KERNTAPE_IBERTY} Threads::Threads)
  target_link_options(cupti_reference PRIVATE LINKER:--exclude-libs,ALL)
  set_target_properties(cupti_reference PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)

  cuda_program(blocks jobs/blocks.cu)
  cuda_program(causal_attention ../../docs/examples/causal_attention.cu)
  cuda_program(graphs jobs/graphs.cu)
  cuda_program(teamwork jobs/teamwork.cu -lcuda)
  cuda_program(launches_static jobs/launches.cu -cudart static)
  cuda_program(launches_shared jobs/launches.cu -cudart shared)
  cuda_program(launches_per_thread jobs/launches.cu -cudart shared -default-stream per-thread)
endif()

if(KERNTAPE_PYTHON)
  # The tests need the Python that has PyTorch, so they run under the one on the PATH.
  add_test(NAME gpu WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}
           COMMAND sh -c "nvidia-smi -L >/dev/null 2>&1 || exit 77; exec python3 -m pytest tests/gpu")
  set_tests_properties(gpu PROPERTIES LABELS gpu SKIP_RETURN_CODE 77 TIMEOUT 3600 RUN_SERIAL ON
                       ENVIRONMENT KERNTAPE_BUILD=${PROJECT_BINARY_DIR})
endif()
