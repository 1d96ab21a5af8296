/* Holds the simulated driver and the real one to the same behaviour. LD_LIBRARY_PATH decides which
 * of them runs it. A busy machine can only make things late, so no check sets a deadline: those
 * that need work to be unfinished are waived if the host stalled for longer than that work. */
#include "../check.h"
#include "../spin.h"
#include "graphs.h"

#include <cudaTypedefs.h>
#include <dlfcn.h>
#include <math.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define SKIPPED 77
#define PER_THREAD CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM

static const char ptx[] = PTX_HEADER PTX_SPIN("spin") PTX_TRAP;

static CUcontext primary;
static CUmodule module;
static CUfunction function;
static CUkernel kernel;
static CUstream blocking, non_blocking;
static CUevent start, end;
static unsigned long long main_per_thread_id;

/* Answers that a check does not look at. */
static float any_ms;
static unsigned long long any_id;
static CUstreamCaptureStatus any_status;
static CUcontext any_context;

static void *exported(const char *name)
{
    return dlsym(RTLD_DEFAULT, name);
}

static void *looked_up(const char *name, int version, cuuint64_t flags)
{
    void *address = &address;
    OK(cuGetProcAddress(name, &address, version, flags, NULL));
    return address;
}

static unsigned long long stream_id(CUstream stream)
{
    unsigned long long id = 0;
    OK(cuStreamGetId(stream, &id));
    return id;
}

static unsigned long long context_id(CUcontext context)
{
    unsigned long long id = 0;
    OK(cuCtxGetId(context, &id));
    return id;
}

static CUcontext current_context(void)
{
    CUcontext context = NULL;
    OK(cuCtxGetCurrent(&context));
    return context;
}

static CUstreamCaptureStatus capture_status(CUstream stream)
{
    CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
    OK(cuStreamIsCapturing(stream, &status));
    return status;
}

static float elapsed_ms(CUevent from, CUevent to)
{
    float ms = NAN;
    OK(cuEventElapsedTime(&ms, from, to));
    return ms;
}

static CUevent new_event(unsigned flags)
{
    CUevent event = NULL;
    OK(cuEventCreate(&event, flags));
    return event;
}

static bool primary_is_active(void)
{
    unsigned flags;
    int active = -1;
    OK(cuDevicePrimaryCtxGetState(0, &flags, &active));
    return active;
}

static void fill_context(void)
{
    OK(cuModuleLoadData(&module, ptx));
    OK(cuModuleGetFunction(&function, module, "spin"));
    OK(cuStreamCreate(&blocking, CU_STREAM_DEFAULT));
    OK(cuStreamCreate(&non_blocking, CU_STREAM_NON_BLOCKING));
    start = new_event(0);
    end = new_event(0);
}

static void test_before_init(void)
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

static void test_lookup(void)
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

static void test_device(void)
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

static void test_names(void)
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

static void test_launches(void)
{
    uint64_t duration_ns = 2 * MS;
    size_t size = sizeof duration_ns;
    void *parameters[] = {&duration_ns};
    void *packed[] = {CU_LAUNCH_PARAM_BUFFER_POINTER, &duration_ns, CU_LAUNCH_PARAM_BUFFER_SIZE,
                      &size, CU_LAUNCH_PARAM_END};
    CUlaunchConfig config = {1, 1, 1, 1, 1, 1, 0, blocking, NULL, 0};
    OK(cuEventRecord(start, blocking));
    OK(spin(function, blocking, duration_ns));
    OK(spin((CUfunction)kernel, blocking, duration_ns));
    OK(cuLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, blocking, NULL, packed));
    OK(cuLaunchKernelEx(&config, function, parameters, NULL));
    OK(cuLaunchCooperativeKernel(function, 1, 1, 1, 1, 1, 1, 0, blocking, parameters));
    OK(cuEventRecord(end, blocking));
    OK(cuStreamSynchronize(blocking));
    BETWEEN(elapsed_ms(start, end), 9.9, INFINITY);

    EQUAL(spin(NULL, blocking, 1), CUDA_ERROR_INVALID_HANDLE);
    EQUAL(cuLaunchKernel(function, 0, 1, 1, 1, 1, 1, 0, blocking, parameters, NULL),
          CUDA_ERROR_INVALID_VALUE);
    EQUAL(cuLaunchKernel(function, 1, 1, 1, 2048, 1, 1, 0, blocking, parameters, NULL),
          CUDA_ERROR_INVALID_VALUE);
    EQUAL(cuLaunchKernelEx(NULL, function, parameters, NULL), CUDA_ERROR_INVALID_VALUE);
    EQUAL(cuGraphLaunch(NULL, blocking), CUDA_ERROR_INVALID_VALUE);
}

static void test_events(void)
{
    CUevent fresh = new_event(0), untimed = new_event(CU_EVENT_DISABLE_TIMING);
    EQUAL(cuEventElapsedTime(&any_ms, fresh, fresh), CUDA_ERROR_INVALID_HANDLE);
    OK(cuEventQuery(fresh));

    int64_t began_ns = now_ns();
    OK(cuEventRecord(start, blocking));
    OK(spin(function, blocking, LONG_NS));
    OK(cuEventRecord(end, blocking));
    OK(cuEventRecord(untimed, blocking));
    CUresult elapsed = cuEventElapsedTime(&any_ms, start, end);
    CUresult event_query = cuEventQuery(end), stream_query = cuStreamQuery(blocking);
    if (now_ns() - began_ns < LONG_NS) {
        EQUAL(elapsed, CUDA_ERROR_NOT_READY);
        EQUAL(event_query, CUDA_ERROR_NOT_READY);
        EQUAL(stream_query, CUDA_ERROR_NOT_READY);
    }
    OK(cuEventSynchronize(untimed));
    double host_ms = (double)(now_ns() - began_ns) / MS;
    BETWEEN(elapsed_ms(start, end), 0.99 * LONG_NS / MS, 1.01 * host_ms);
    BETWEEN(elapsed_ms(start, end) + elapsed_ms(end, start), -0.001, 0.001);
    EQUAL(cuEventElapsedTime(&any_ms, start, untimed), CUDA_ERROR_INVALID_HANDLE);
    OK(cuEventDestroy(fresh));
    OK(cuEventDestroy(untimed));
}

/* Whether work on `second` waits for earlier work on `first`. */
static void check_order(CUstream first, CUstream second, bool linked_by_event, bool waits)
{
    int64_t began_ns = now_ns();
    OK(spin(function, first, LONG_NS));
    OK(cuEventRecord(start, first));
    if (linked_by_event)
        OK(cuStreamWaitEvent(second, start, 0));
    OK(spin(function, second, MS));
    OK(cuEventRecord(end, second));
    bool stalled = now_ns() - began_ns > LONG_NS / 2;
    OK(cuCtxSynchronize());
    if (waits)
        BETWEEN(elapsed_ms(start, end), 0.9, INFINITY);
    else if (!stalled)
        BETWEEN(elapsed_ms(start, end), -INFINITY, 0);
}

static void test_stream_order(void)
{
    check_order(blocking, NULL, false, true);
    check_order(NULL, blocking, false, true);
    check_order(CU_STREAM_PER_THREAD, NULL, false, true);
    check_order(non_blocking, NULL, false, false);
    check_order(blocking, CU_STREAM_PER_THREAD, false, false);
    check_order(non_blocking, blocking, true, true);
}

static void test_stream_ids(void)
{
    PFN_cuStreamGetId_v12000 per_thread_get_id = exported("cuStreamGetId_ptsz");
    unsigned long long id = 0;
    main_per_thread_id = stream_id(CU_STREAM_PER_THREAD);
    EQUAL(stream_id(NULL), stream_id(CU_STREAM_LEGACY));
    HOLDS(stream_id(NULL) != main_per_thread_id);
    HOLDS(stream_id(blocking) != stream_id(non_blocking));
    OK(per_thread_get_id(NULL, &id));
    EQUAL(id, main_per_thread_id);
}

static void test_destroyed_stream(void)
{
    CUstream stream;
    OK(cuStreamCreate(&stream, 0));
    unsigned long long first_id = stream_id(stream);
    OK(cuEventRecord(start, stream));
    OK(spin(function, stream, 5 * MS));
    OK(cuEventRecord(end, stream));
    OK(cuStreamDestroy(stream));
    OK(cuCtxSynchronize());
    BETWEEN(elapsed_ms(start, end), 4.9, INFINITY);
    OK(cuStreamCreate(&stream, 0));
    HOLDS(stream_id(stream) != first_id);
    OK(cuStreamDestroy(stream));
}

static void without_a_context(void)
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

static void test_memory(void)
{
    CUdeviceptr device = 0, mapped = 0;
    uint32_t sent[4] = {1, 2, 3, 4}, received[4] = {0}, *pinned = NULL;
    OK(cuMemAlloc(&device, sizeof sent));
    OK(cuMemHostAlloc((void **)&pinned, sizeof sent, CU_MEMHOSTALLOC_DEVICEMAP));
    if (!pinned)
        return;
    OK(cuMemHostGetDevicePointer(&mapped, pinned, 0));
    OK(spin(function, blocking, 5 * MS));
    OK(cuMemcpyHtoDAsync(device, sent, sizeof sent, blocking));
    sent[3] = 0; /* pageable memory has been read by the time the call returns */
    OK(cuMemsetD32Async(device, 7, 2, blocking));
    OK(cuMemcpyDtoDAsync(mapped, device, sizeof sent, blocking));
    OK(cuMemcpyDtoH(received, device, sizeof received));
    OK(cuStreamSynchronize(blocking));
    EQUAL(memcmp(received, (uint32_t[]){7, 7, 3, 4}, sizeof received), 0);
    EQUAL(memcmp(pinned, received, sizeof received), 0);

    OK(cuStreamWaitValue32(blocking, mapped, 8, CU_STREAM_WAIT_VALUE_EQ));
    OK(cuStreamWriteValue32(blocking, mapped + sizeof *pinned, 9, 0));
    usleep(2000);
    EQUAL(cuStreamQuery(blocking), CUDA_ERROR_NOT_READY);
    __atomic_store_n(pinned, 8, __ATOMIC_RELEASE);
    OK(cuStreamSynchronize(blocking));
    EQUAL(pinned[1], 9);
    OK(cuMemFreeHost(pinned));
    OK(cuMemFree(device));
}

static void read_events_safely(void)
{
    CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_RELAXED;
    OK(cuEventElapsedTime(&any_ms, start, end));
    OK(cuThreadExchangeStreamCaptureMode(&mode));
    EQUAL(mode, CU_STREAM_CAPTURE_MODE_GLOBAL);
    OK(cuEventQuery(start));
}

static void query_event(void)
{
    OK(cuCtxSetCurrent(primary));
    OK(cuEventQuery(start));
}

static void query_event_in_vain(void)
{
    OK(cuCtxSetCurrent(primary));
    EQUAL(cuEventQuery(start), CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
}

static void end_invalidated_capture(void)
{
    CUgraph graph;
    EQUAL(capture_status(blocking), CU_STREAM_CAPTURE_STATUS_INVALIDATED);
    EQUAL(spin(function, blocking, 1), CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
    EQUAL(cuStreamEndCapture(blocking, &graph), CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
    EQUAL(capture_status(blocking), CU_STREAM_CAPTURE_STATUS_NONE);
}

static void test_capture_rules(void)
{
    CUgraph graph = NULL;
    OK(cuStreamBeginCapture(blocking, CU_STREAM_CAPTURE_MODE_GLOBAL));
    OK(cuStreamGetCtx(blocking, &any_context));
    EQUAL(cuStreamIsCapturing(NULL, &any_status), CUDA_ERROR_STREAM_CAPTURE_IMPLICIT);
    run_on_new_thread(read_events_safely);
    EQUAL(capture_status(blocking), CU_STREAM_CAPTURE_STATUS_ACTIVE);
    EQUAL(cuStreamGetId(blocking, &any_id), CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
    EQUAL(capture_status(blocking), CU_STREAM_CAPTURE_STATUS_INVALIDATED);
    EQUAL(cuStreamGetId(NULL, &any_id), CUDA_ERROR_STREAM_CAPTURE_IMPLICIT);
    end_invalidated_capture();

    OK(cuStreamBeginCapture(blocking, CU_STREAM_CAPTURE_MODE_GLOBAL));
    run_on_new_thread(query_event_in_vain);
    end_invalidated_capture();

    OK(cuStreamBeginCapture(blocking, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL));
    run_on_new_thread(query_event);
    OK(cuStreamEndCapture(blocking, &graph));
    OK(cuGraphDestroy(graph));
}

static void test_graph(void)
{
    CUgraph graph = NULL;
    CUgraphExec executable = NULL;
    CUevent link = new_event(CU_EVENT_DISABLE_TIMING);
    size_t nodes = 0;
    OK(cuStreamBeginCapture(blocking, CU_STREAM_CAPTURE_MODE_GLOBAL));
    OK(spin(function, blocking, 2 * MS));
    OK(cuEventRecord(link, blocking));
    OK(cuStreamWaitEvent(non_blocking, link, 0));
    EQUAL(capture_status(non_blocking), CU_STREAM_CAPTURE_STATUS_ACTIVE);
    OK(spin((CUfunction)kernel, non_blocking, 3 * MS));
    OK(cuEventRecord(link, non_blocking));
    OK(cuStreamWaitEvent(blocking, link, 0));
    OK(cuStreamEndCapture(blocking, &graph));
    EQUAL(capture_status(non_blocking), CU_STREAM_CAPTURE_STATUS_NONE);
    OK(cuGraphGetNodes(graph, NULL, &nodes));
    EQUAL(nodes, 2);
    OK(cuGraphInstantiate(&executable, graph, 0));
    OK(cuGraphDestroy(graph));

    OK(cuEventRecord(start, blocking));
    OK(cuGraphLaunch(executable, blocking));
    OK(cuGraphLaunch(executable, non_blocking));
    OK(cuEventRecord(end, non_blocking));
    OK(cuCtxSynchronize());
    BETWEEN(elapsed_ms(start, end), 9.9, INFINITY);
    OK(cuGraphExecDestroy(executable));

    OK(cuStreamBeginCapture(blocking, CU_STREAM_CAPTURE_MODE_GLOBAL));
    OK(cuEventRecord(link, blocking));
    OK(cuStreamWaitEvent(non_blocking, link, 0));
    OK(spin(function, non_blocking, 1));
    EQUAL(cuStreamEndCapture(blocking, &graph), CUDA_ERROR_STREAM_CAPTURE_UNJOINED);
    OK(cuEventDestroy(link));
}

static void test_second_context(void)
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

static void test_green_context(void)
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

static void test_fork(void)
{
    int count;
    pid_t child = check_fork();
    /* The driver's exit handlers are the parent's, so the child must not run them. */
    if (child == 0)
        _exit(cuInit(0) == CUDA_ERROR_NOT_INITIALIZED ? (int)cuDeviceGetCount(&count) : 0);
    EQUAL(check_wait(child), CUDA_ERROR_NOT_INITIALIZED);
}

static void test_reset(void)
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

static void test_sticky_error(void)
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

int main(void)
{
    CUlibrary library = NULL;
    test_before_init();
    CUresult started = cuInit(0);
    if (started == CUDA_ERROR_NO_DEVICE || started == CUDA_ERROR_STUB_LIBRARY) {
        puts("skipped: no GPU");
        return SKIPPED;
    }
    OK(started);
    OK(cuDevicePrimaryCtxRetain(&primary, 0));
    OK(cuCtxSetCurrent(primary));
    OK(cuLibraryLoadData(&library, ptx, NULL, NULL, 0, NULL, NULL, 0));
    OK(cuLibraryGetKernel(&kernel, library, "spin"));
    fill_context();

    test_lookup();
    test_device();
    test_names();
    test_launches();
    test_events();
    test_stream_order();
    test_stream_ids();
    test_destroyed_stream();
    run_on_new_thread(without_a_context);
    test_memory();
    test_capture_rules();
    test_graph();
    set_up_graphs();
    test_graph_structure();
    test_graph_replay();
    test_graph_updates();
    test_second_context();
    test_green_context();
    test_fork();
    test_reset();
    test_sticky_error(); /* last, as nothing works after it */
    return check_summary();
}
