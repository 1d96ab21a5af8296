/* Another tool's preload, which wraps cuLaunchKernel and counts its calls. */
#include <cudaTypedefs.h>
#include <dlfcn.h>
#include <stdio.h>

static int calls;

__attribute__((visibility("default"))) CUresult
cuLaunchKernel(CUfunction f, unsigned gridDimX, unsigned gridDimY, unsigned gridDimZ,
               unsigned blockDimX, unsigned blockDimY, unsigned blockDimZ, unsigned sharedMemBytes,
               CUstream hStream, void **kernelParams, void **extra)
{
    calls++;
    return ((PFN_cuLaunchKernel_v4000)dlsym(RTLD_NEXT, "cuLaunchKernel"))(
        f, gridDimX, gridDimY, gridDimZ, blockDimX, blockDimY, blockDimZ, sharedMemBytes, hStream,
        kernelParams, extra);
}

__attribute__((destructor)) static void report(void)
{
    printf("interposed %d\n", calls);
}
