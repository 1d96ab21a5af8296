#include "record/driver.h"

#include <stddef.h>

#include "record/loader.h"
#include "record/say.h"

kt_driver kt_cuda;

/* Stands in for any signature: on both of our ABIs, the caller cleans up the arguments. */
static CUresult unsupported(void)
{
    return CUDA_ERROR_NOT_SUPPORTED;
}

static void *find(PFN_cuGetProcAddress_v12000 resolver, const char *name, int version)
{
    void *function = NULL;
    CUresult result = resolver(name, &function, version, CU_GET_PROC_ADDRESS_LEGACY_STREAM, NULL);
    return result == CUDA_SUCCESS && function ? function : (void *)unsupported;
}

bool kt_driver_load(void)
{
    PFN_cuGetProcAddress_v12000 resolver =
        (PFN_cuGetProcAddress_v12000)kt_loader_driver_symbol("cuGetProcAddress_v2");
    if (!resolver)
        return false;
#define FIND(ours, theirs, version) \
    kt_cuda.ours = (PFN_##theirs##_v##version)find(resolver, #theirs, version);
    KT_DRIVER_CALLS(FIND)
    return (void *)kt_cuda.stream_id != (void *)unsupported;
}

bool kt_driver_enter(CUcontext context, kt_visit *visit)
{
    CUcontext current = NULL;
    if (kt_cuda.context_current(&current) != CUDA_SUCCESS)
        return false;
    *visit = (kt_visit){.mode = CU_STREAM_CAPTURE_MODE_RELAXED};
    if (kt_cuda.exchange_capture_mode(&visit->mode) != CUDA_SUCCESS)
        return false;
    if (current == context)
        return true;
    visit->pushed = kt_cuda.context_push(context) == CUDA_SUCCESS;
    if (!visit->pushed)
        kt_driver_leave(visit);
    return visit->pushed;
}

void kt_driver_leave(kt_visit *visit)
{
    CUcontext popped;
    bool back = !visit->pushed || KT_INSIST(kt_cuda.context_pop(&popped));
    if (!KT_INSIST(kt_cuda.exchange_capture_mode(&visit->mode)) || !back)
        kt_remark("the driver would not give a thread its context or its capture mode back");
}

CUresult kt_driver_load_kernels(const char *ptx, size_t count, const char *const *names,
                                CUfunction *const *kernels)
{
    CUmodule module;
    CUresult result = kt_cuda.module_load(&module, ptx);
    for (size_t i = 0; i < count && result == CUDA_SUCCESS; i++) {
        result = kt_cuda.module_function(kernels[i], module, names[i]);
        if (result == CUDA_SUCCESS)
            kt_cuda.function_load(*kernels[i]); /* later it could wait for the GPU, behind a gate */
    }
    return result;
}
