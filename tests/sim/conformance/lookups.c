/* What the driver says of itself, its device and its kernels. */
#include "common.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

#define PER_THREAD CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM

static void *looked_up(const char *name, int version, cuuint64_t flags)
{
    void *address = &address;
    OK(cuGetProcAddress(name, &address, version, flags, NULL));
    return address;
}

void test_before_init(void)
{
    int version = 0;
    const char *name = "";
    EQUAL(cuCtxGetCurrent(&any_context), CUDA_ERROR_NOT_INITIALIZED);
    EQUAL(cuStreamIsCapturing(NULL, &any_status), CUDA_ERROR_NOT_INITIALIZED);
    OK(cuDriverGetVersion(&version));
    BETWEEN(version, 12080, INFINITY);
    OK(cuGetErrorName(CUDA_ERROR_NOT_READY, &name));
    EQUAL(strcmp(name, "CUDA_ERROR_NOT_READY"), 0);
}

void test_lookup(void)
{
    static const struct {
        const char *name;
        int version;
        cuuint64_t flags;
        const char *symbol;
    } lookups[] = {
        {"cuLaunchKernel", 7000, 0, "cuLaunchKernel"},
        {"cuLaunchKernel", 7000, PER_THREAD, "cuLaunchKernel_ptsz"},
        {"cuLaunchKernelEx", 11080, 0, "cuLaunchKernelEx"},
        {"cuLaunchKernelEx", 11080, PER_THREAD, "cuLaunchKernelEx_ptsz"},
        {"cuLaunchCooperativeKernel", 12000, 0, "cuLaunchCooperativeKernel"},
        {"cuLaunchCooperativeKernel", 12000, PER_THREAD, "cuLaunchCooperativeKernel_ptsz"},
        {"cuGraphLaunch", 11080, 0, "cuGraphLaunch"},
        {"cuGraphLaunch", 11080, PER_THREAD, "cuGraphLaunch_ptsz"},
        {"cuGraphAddKernelNode", 11080, 0, "cuGraphAddKernelNode"},
        {"cuGraphAddKernelNode", 12000, 0, "cuGraphAddKernelNode_v2"},
        {"cuGraphKernelNodeGetParams", 11080, 0, "cuGraphKernelNodeGetParams"},
        {"cuGraphKernelNodeGetParams", 12000, 0, "cuGraphKernelNodeGetParams_v2"},
        {"cuGraphKernelNodeSetParams", 11080, 0, "cuGraphKernelNodeSetParams"},
        {"cuGraphKernelNodeSetParams", 12000, 0, "cuGraphKernelNodeSetParams_v2"},
        {"cuGraphExecKernelNodeSetParams", 11080, 0, "cuGraphExecKernelNodeSetParams"},
        {"cuGraphExecKernelNodeSetParams", 12000, 0, "cuGraphExecKernelNodeSetParams_v2"},
        {"cuGraphExecUpdate", 11080, 0, "cuGraphExecUpdate"},
        {"cuGraphExecUpdate", 12000, 0, "cuGraphExecUpdate_v2"},
        {"cuGraphGetEdges", 12020, 0, "cuGraphGetEdges"},
        {"cuGraphGetEdges", 12030, 0, "cuGraphGetEdges_v2"},
        {"cuGraphAddDependencies", 12020, 0, "cuGraphAddDependencies"},
        {"cuGraphAddDependencies", 12030, 0, "cuGraphAddDependencies_v2"},
        {"cuGraphAddNode", 12020, 0, "cuGraphAddNode"},
        {"cuGraphAddNode", 12030, 0, "cuGraphAddNode_v2"},
        {"cuGraphInstantiate", 10000, 0, "cuGraphInstantiate"},
        {"cuGraphInstantiate", 11000, 0, "cuGraphInstantiate_v2"},
        {"cuGraphInstantiateWithParams", 12000, PER_THREAD, "cuGraphInstantiateWithParams_ptsz"},
        {"cuGraphUpload", 12000, PER_THREAD, "cuGraphUpload_ptsz"},
        {"cuGetProcAddress", 11080, 0, "cuGetProcAddress"},
        {"cuGetProcAddress", 12000, 0, "cuGetProcAddress_v2"},
        {"cuCtxDestroy", 3000, 0, "cuCtxDestroy"},
        {"cuCtxDestroy", 4000, 0, "cuCtxDestroy_v2"},
        {"cuCtxDestroy", 11080, PER_THREAD, "cuCtxDestroy_v2"},
        {"cuDevicePrimaryCtxReset", 7000, 0, "cuDevicePrimaryCtxReset"},
        {"cuDevicePrimaryCtxReset", 11000, 0, "cuDevicePrimaryCtxReset_v2"},
        {"cuDevicePrimaryCtxRelease", 7000, 0, "cuDevicePrimaryCtxRelease"},
        {"cuDevicePrimaryCtxRelease", 11000, 0, "cuDevicePrimaryCtxRelease_v2"},
    };
    for (size_t i = 0; i < sizeof lookups / sizeof *lookups; i++) {
        void *address = looked_up(lookups[i].name, lookups[i].version, lookups[i].flags);
        HOLDS(address);
        check_equal(__FILE__, __LINE__, lookups[i].symbol, (intptr_t)address,
                    (intptr_t)exported(lookups[i].symbol));
    }
    EQUAL(looked_up("cuLaunchKernelEx", 7000, 0), NULL);

    int version = 0;
    void *address;
    OK(cuDriverGetVersion(&version));
    EQUAL(cuGetProcAddress("cuLaunchKernel", &address, version + 10, 0, NULL),
          CUDA_ERROR_INVALID_VALUE);
}

void test_device(void)
{
    int count = 0, sms = 0;
    char text[256] = "";
    CUdevice device;
    OK(cuDeviceGetCount(&count));
    EQUAL(cuDeviceGet(&device, count), CUDA_ERROR_INVALID_DEVICE);
    OK(cuDeviceGetAttribute(&sms, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, 0));
    BETWEEN(sms, 1, INFINITY);
    OK(cuDeviceGetPCIBusId(text, sizeof text, 0));
    EQUAL(strlen(text), strlen("0000:00:00.0"));
    OK(cuDeviceGetName(text, sizeof text, 0));
    printf("device: %s\n", text);
}

void test_names(void)
{
    const char *name = "";
    int registers = 0;
    CUfunction found = NULL;
    CUfunctionLoadingState state = CU_FUNCTION_LOADING_STATE_UNLOADED;
    OK(cuFuncGetName(&name, function));
    EQUAL(strcmp(name, "spin"), 0);
    name = "";
    OK(cuKernelGetName(&name, kernel));
    EQUAL(strcmp(name, "spin"), 0);
    OK(cuKernelGetFunction(&found, kernel));
    OK(cuFuncLoad(found));
    OK(cuFuncIsLoaded(&state, found));
    EQUAL(state, CU_FUNCTION_LOADING_STATE_LOADED);
    OK(cuFuncGetAttribute(&registers, CU_FUNC_ATTRIBUTE_NUM_REGS, found));
    BETWEEN(registers, 1, 255);
    OK(cuKernelGetAttribute(&registers, CU_FUNC_ATTRIBUTE_NUM_REGS, kernel, 0));

    EQUAL(cuFuncGetName(&name, (CUfunction)kernel), CUDA_ERROR_INVALID_HANDLE);
    EQUAL(cuFuncLoad((CUfunction)kernel), CUDA_ERROR_INVALID_HANDLE);
    EQUAL(cuFuncGetAttribute(&registers, CU_FUNC_ATTRIBUTE_NUM_REGS, (CUfunction)kernel),
          CUDA_ERROR_INVALID_HANDLE);
    EQUAL(cuKernelGetName(&name, (CUkernel)function), CUDA_ERROR_INVALID_HANDLE);
    EQUAL(cuKernelGetFunction(&found, (CUkernel)function), CUDA_ERROR_INVALID_HANDLE);
    EQUAL(cuFuncGetName(&name, NULL), CUDA_ERROR_INVALID_VALUE);
    EQUAL(cuKernelGetName(&name, NULL), CUDA_ERROR_INVALID_VALUE);
}
