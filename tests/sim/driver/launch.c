/* Kernel launches: checks the request, loads the function, and submits its program. */
#include "device.h"
#include "kernels.h"
#include "stream.h"

static bool within(uint64_t value, uint64_t most)
{
    return value >= 1 && value <= most;
}

static CUresult check_shape(const CUlaunchConfig *config, const struct sim_code *function)
{
    bool fits = within(config->gridDimX, INT32_MAX) && within(config->gridDimY, SIM_MAX_GRID_YZ) &&
                within(config->gridDimZ, SIM_MAX_GRID_YZ) &&
                within(config->blockDimZ, SIM_MAX_BLOCK_Z) &&
                within((uint64_t)config->blockDimX * config->blockDimY,
                       SIM_MAX_BLOCK_THREADS / config->blockDimZ) &&
                config->sharedMemBytes <= (unsigned)function->max_dynamic_shared_bytes;
    return fits && (config->attrs || config->numAttrs == 0) ? CUDA_SUCCESS
                                                            : CUDA_ERROR_INVALID_VALUE;
}

static bool is_programmatic(const CUlaunchConfig *config)
{
    for (unsigned i = 0; i < config->numAttrs; i++)
        if (config->attrs[i].id == CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION)
            return config->attrs[i].value.programmaticStreamSerializationAllowed;
    return false;
}

static CUresult prepare(const CUlaunchConfig *config, CUfunction handle, struct sim_stream **stream,
                        struct sim_code **function)
{
    TRY(sim_stream_find_for_work(config->hStream, stream));
    TRY(sim_function_for_launch(handle, (*stream)->context, function));
    return check_shape(config, *function);
}

CUresult sim_launch_configured(const CUlaunchConfig *config, CUfunction handle, void **parameters,
                               void **extra)
{
    struct sim_stream *stream;
    struct sim_code *function;
    if (!config || (parameters && extra))
        return CUDA_ERROR_INVALID_VALUE;
    TRY(prepare(config, handle, &stream, &function));
    if (!function->loaded) {
        TRY(sim_function_load((CUfunction)function));
        TRY(prepare(config, handle, &stream, &function)); /* loading lets go of the lock */
    }
    if (is_programmatic(config) && !sim_device_is_hopper_or_later())
        return CUDA_ERROR_NOT_SUPPORTED;
    struct sim_arguments arguments;
    TRY(sim_kernel_arguments(function, parameters, extra, &arguments));
    struct sim_program program = sim_kernel_program(function, &arguments);
    sim_stream_submit(stream, &program);
    return sim_stream_finish_launch(stream);
}

CUresult sim_launch(CUfunction handle, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                    unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes,
                    CUstream stream, void **parameters, void **extra)
{
    CUlaunchConfig config = {grid_x,  grid_y,       grid_z, block_x, block_y,
                             block_z, shared_bytes, stream, NULL,    0};
    return sim_launch_configured(&config, handle, parameters, extra);
}

CUresult sim_launch_cooperative(CUfunction handle, unsigned grid_x, unsigned grid_y,
                                unsigned grid_z, unsigned block_x, unsigned block_y,
                                unsigned block_z, unsigned shared_bytes, CUstream stream,
                                void **parameters)
{
    return sim_launch(handle, grid_x, grid_y, grid_z, block_x, block_y, block_z, shared_bytes,
                      stream, parameters, NULL);
}
