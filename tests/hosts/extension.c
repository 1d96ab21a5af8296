/* A library that launches through the runtime that it is linked to, as a Python extension does. */
#include <cuda_runtime_api.h>
#include <stdint.h>
#include <stdio.h>

#include "../sim/runtime.h"

typedef cudaError_t launcher(const void *, dim3, dim3, void **, size_t, cudaStream_t);
launcher cudaLaunchKernel_ptsz, __cudaLaunchKernel, __cudaLaunchKernel_ptsz;
cudaError_t cudaLaunchKernelExC_ptsz(const cudaLaunchConfig_t *, const void *, void **);

static const void *kernel(const char *tag, const char *api)
{
    char name[100];
    snprintf(name, sizeof name, "%s %s", tag, api);
    return kt_sim_register(name);
}

#define LAUNCH(api) failures += api(kernel(tag, #api), one, one, parameters, 0, NULL) != cudaSuccess
#define LAUNCH_EX(api) failures += api(&config, kernel(tag, #api), parameters) != cudaSuccess

__attribute__((visibility("default"))) int launch_all(const char *tag)
{
    uint64_t ns = 1000;
    void *parameters[] = {&ns};
    dim3 one = {1, 1, 1};
    cudaLaunchConfig_t config = {.gridDim = one, .blockDim = one};
    int failures = 0;
    LAUNCH(cudaLaunchKernel);
    LAUNCH(cudaLaunchKernel_ptsz);
    LAUNCH(cudaLaunchCooperativeKernel);
    LAUNCH_EX(cudaLaunchKernelExC);
    LAUNCH_EX(cudaLaunchKernelExC_ptsz);
#if RUNTIME_MAJOR >= 13
    LAUNCH(__cudaLaunchKernel);
    LAUNCH(__cudaLaunchKernel_ptsz);
#endif
    failures +=
        cudaLaunchKernel(&ns, one, one, parameters, 0, NULL) != cudaErrorInvalidDeviceFunction;
    return failures + (cudaDeviceSynchronize() != cudaSuccess);
}
