/* Contexts: none, several, green, forked, reset and failed. */
#include "common.h"

#include <math.h>
#include <unistd.h>

static bool primary_is_active(void)
{
    unsigned flags;
    int active = -1;
    OK(cuDevicePrimaryCtxGetState(0, &flags, &active));
    return active;
}

void without_a_context(void)
{
    CUevent event;
    CUfunction found;
    CUcontext context = NULL;
    EQUAL(current_context(), NULL);
    EQUAL(cuEventCreate(&event, 0), CUDA_ERROR_INVALID_CONTEXT);
    EQUAL(cuKernelGetFunction(&found, kernel), CUDA_ERROR_INVALID_CONTEXT);
    EQUAL(cuStreamIsCapturing(NULL, &any_status), CUDA_ERROR_INVALID_CONTEXT);
    EQUAL(cuStreamGetId(NULL, &any_id), CUDA_ERROR_INVALID_CONTEXT);
    OK(cuEventElapsedTime(&any_ms, start, end));
    OK(cuStreamIsCapturing(blocking, &any_status));
    OK(cuStreamGetId(blocking, &any_id));
    OK(cuStreamGetCtx(blocking, &context));
    EQUAL(context, primary);
    OK(cuEventRecord(start, blocking));
    OK(spin(function, blocking, 1));
    OK(spin((CUfunction)kernel, blocking, 1));
    OK(cuEventDestroy(start));

    OK(cuCtxSetCurrent(primary));
    HOLDS(stream_id(CU_STREAM_PER_THREAD) != main_per_thread_id);
    start = new_event(0);
    OK(cuEventRecord(start, blocking));
    OK(cuCtxSynchronize());
}

void test_second_context(void)
{
    CUcontext second = NULL, popped = NULL;
    unsigned long long primary_legacy_id = stream_id(NULL);
    OK(cuCtxCreate_v4(&second, NULL, 0, 0));
    EQUAL(current_context(), second);
    HOLDS(context_id(second) != context_id(primary));
    HOLDS(stream_id(NULL) != primary_legacy_id);
    CUevent foreign = new_event(0);
    EQUAL(cuEventRecord(foreign, blocking), CUDA_ERROR_INVALID_HANDLE);
    OK(cuEventRecord(start, blocking));
    OK(spin(function, blocking, 1));
    OK(spin((CUfunction)kernel, blocking, 1));
    EQUAL(spin(function, NULL, 1), CUDA_ERROR_INVALID_HANDLE);
    OK(cuEventRecord(foreign, NULL));
    OK(cuCtxSynchronize());
    OK(cuStreamSynchronize(blocking));
    EQUAL(cuEventElapsedTime(&any_ms, start, foreign), CUDA_ERROR_INVALID_HANDLE);

    OK(cuCtxPushCurrent(primary));
    OK(cuCtxPopCurrent(&popped));
    EQUAL(popped, primary);
    OK(cuCtxDestroy(second));
    EQUAL(current_context(), primary);
}

void test_green_context(void)
{
    CUdevResource whole, part, rest;
    CUdevResourceDesc description = NULL;
    CUgreenCtx green = NULL;
    CUcontext context = NULL, stream_context = NULL;
    CUstream stream = NULL;
    unsigned parts = 1;
    OK(cuDeviceGetDevResource(0, &whole, CU_DEV_RESOURCE_TYPE_SM));
    OK(cuDevSmResourceSplitByCount(&part, &parts, &whole, &rest, 0, 16));
    OK(cuDevResourceGenerateDesc(&description, &part, 1));
    OK(cuGreenCtxCreate(&green, description, 0, CU_GREEN_CTX_DEFAULT_STREAM));
    OK(cuGreenCtxStreamCreate(&stream, green, CU_STREAM_NON_BLOCKING, 0));
    OK(cuCtxFromGreenCtx(&context, green));
    OK(cuStreamGetCtx(stream, &stream_context));
    EQUAL(stream_context, context);
    HOLDS(context_id(context) != context_id(primary));

    OK(cuCtxPushCurrent(context));
    CUevent green_event = new_event(0);
    OK(cuCtxPopCurrent(&any_context));
    OK(cuEventRecord(start, stream));
    OK(spin(function, stream, MS));
    OK(spin((CUfunction)kernel, stream, MS));
    OK(cuEventRecord(end, stream));
    OK(cuEventRecord(green_event, stream));
    OK(cuStreamSynchronize(stream));
    BETWEEN(elapsed_ms(start, green_event), 1.9, INFINITY);
    OK(cuEventDestroy(green_event));
    OK(cuStreamDestroy(stream));
    OK(cuGreenCtxDestroy(green));
    BETWEEN(elapsed_ms(start, end), 1.9, INFINITY);
}

void test_fork(void)
{
    int count;
    pid_t child = check_fork();
    /* The driver's exit handlers are the parent's, so the child must not run them. */
    if (child == 0)
        _exit(cuInit(0) == CUDA_ERROR_NOT_INITIALIZED ? (int)cuDeviceGetCount(&count) : 0);
    EQUAL(check_wait(child), CUDA_ERROR_NOT_INITIALIZED);
}

void test_reset(void)
{
    CUcontext again = NULL;
    unsigned long long old_id = context_id(primary), old_legacy_id = stream_id(NULL);
    OK(cuDevicePrimaryCtxReset(0));
    EQUAL(primary_is_active(), false);
    EQUAL(cuCtxGetId(primary, &any_id), CUDA_ERROR_CONTEXT_IS_DESTROYED);
    EQUAL(cuStreamIsCapturing(NULL, &any_status), CUDA_ERROR_CONTEXT_IS_DESTROYED);
    OK(cuDevicePrimaryCtxRetain(&again, 0));
    EQUAL(again, primary);
    HOLDS(context_id(primary) != old_id);
    HOLDS(stream_id(NULL) != old_legacy_id);
    OK(cuDevicePrimaryCtxRelease(0));
    EQUAL(primary_is_active(), true); /* the reference from before the reset still counts */
    fill_context();
    OK(spin((CUfunction)kernel, blocking, 1));
}

void test_sticky_error(void)
{
    CUfunction trap = NULL;
    OK(cuModuleGetFunction(&trap, module, "raise_trap"));
    OK(cuEventRecord(start, NULL));
    OK(cuEventRecord(end, NULL));
    OK(cuCtxSynchronize());
    OK(spin(trap, NULL, 0));
    EQUAL(cuCtxSynchronize(), CUDA_ERROR_LAUNCH_FAILED);
    EQUAL(cuEventElapsedTime(&any_ms, start, end), CUDA_ERROR_LAUNCH_FAILED);
    EQUAL(cuStreamIsCapturing(NULL, &any_status), CUDA_ERROR_LAUNCH_FAILED);
    EQUAL(cuStreamGetId(NULL, &any_id), CUDA_ERROR_LAUNCH_FAILED);
    EQUAL(cuStreamGetCtx(NULL, &any_context), CUDA_ERROR_LAUNCH_FAILED);
    EQUAL(spin(function, NULL, 1), CUDA_ERROR_LAUNCH_FAILED);
    OK(cuCtxGetId(primary, &any_id));
}
